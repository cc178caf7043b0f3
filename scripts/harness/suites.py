"""Finds the suites and reads their headers. tests/README.md describes the contract."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .paths import ROOT
from .process import HarnessError

LINT = "lint"
_DEFAULT_LIMIT_SECONDS = 900
_HEADER_LINE = re.compile(r"^# (needs|cluster|against|limit|runs): *(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Suite:
    name: str
    script: Path
    needs: tuple[str, ...]
    cluster: str
    """`shared`, `own` or `none`."""
    against: tuple[str, ...]
    limit_seconds: int
    only_when_named: bool = False

    def missing_commands(self) -> list[str]:
        return [command for command in self.needs if shutil.which(command) is None]


def discover() -> list[Suite]:
    """Every `run` script, followed by every `lint` script as a suite named `lint:<suite>`."""
    scripts = {run.parent.name: run for run in sorted(ROOT.glob("tests/*/run"))}
    scripts |= {f"kit-{run.parent.name}": run for run in sorted(ROOT.glob("testkits/*/run"))}
    suites = [_read(name, script) for name, script in scripts.items()]
    lints = [_lint(suite.name, suite.script.parent, suite.needs) for suite in suites]
    lints.append(_lint("scripts", ROOT / "scripts" / "harness", ("python3",)))
    lints.append(_lint("bench", ROOT / "tests" / "bench", ("python3",)))
    lints.append(_lint("dependencies", ROOT / "tests" / "dependencies", ("cargo", "micromamba")))
    return suites + [lint for lint in lints if lint.script.exists()]


def select(names: list[str], server: str) -> list[Suite]:
    """The suites with these names, or with no names all that can run against `server`."""
    suites = discover()
    if not names:
        return [suite for suite in suites if server in suite.against and not suite.only_when_named]
    chosen: list[Suite] = []
    for name in names:
        matches = [suite for suite in suites if name in (suite.name, suite.name.partition(":")[0])]
        if not matches:
            known = dict.fromkeys(suite.name.partition(":")[0] for suite in suites)
            raise HarnessError(f"there is no suite {name!r}; the suites are {', '.join(known)}")
        if server not in matches[0].against:
            raise HarnessError(f"the suite {name!r} does not run against {server}")
        chosen += [suite for suite in matches if suite not in chosen]
    return chosen


def _read(name: str, script: Path) -> Suite:
    header = dict(_HEADER_LINE.findall(script.read_text()))
    cluster = header.get("cluster", "").strip()
    if cluster not in ("shared", "own", "none"):
        raise HarnessError(f"{script} needs a line `# cluster: shared`, `own` or `none`")
    servers = header.get("against", "minimq rocketmq" if cluster == "shared" else "minimq")
    return Suite(
        name=name,
        script=script,
        needs=tuple(header.get("needs", "").split()),
        cluster=cluster,
        against=tuple(servers.split()),
        limit_seconds=int(header.get("limit", _DEFAULT_LIMIT_SECONDS)),
        only_when_named=header.get("runs", "").strip() == "when named",
    )


def _lint(name: str, folder: Path, needs: tuple[str, ...]) -> Suite:
    return Suite(
        f"{LINT}:{name}", folder / LINT, needs, "none", ("minimq",), _DEFAULT_LIMIT_SECONDS
    )
