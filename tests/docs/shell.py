"""Runs a page's commands as its reader would, each block in a new folder with a new cluster."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.paths import ROOT

from mentions import check_command
from pages import Block, Page

NOT_RUN = {
    r"docker ": "needs a Docker engine; tests/containers runs the image's files without one",
    r"cargo (?!run -- )": "compiles for minutes; scripts/try-install installs",
    r"scripts/": "would run suites or long measurements inside a suite",
}
_PATIENCE_SECONDS = 180


def check_commands(page: Page, block: Block) -> Iterator[str]:
    """Each command must succeed."""
    commands = []
    for line in block.text.replace("\\\n", "").splitlines():
        line = re.sub(r"\s+# .*", "", line)
        reasons = [why for start, why in NOT_RUN.items() if re.match(rf"(\w+=\S+ )*{start}", line)]
        if reasons:
            print(f"{page.name}: not run: {line} ({reasons[0]})")
            yield from check_command(line)
        else:
            commands.append(line)
    if commands:
        status, output = _run(page, commands)
        if status:
            yield f"exit status {status}:\n{output}"


def check_session(page: Page, block: Block) -> Iterator[str]:
    """The lines after `$` must print the others. Ids, times and numbers may differ."""
    lines = block.text.splitlines()
    shown = "\n".join(line for line in lines if not line.startswith("$ "))
    _, output = _run(page, [line[2:] for line in lines if line.startswith("$ ")])
    if _without_numbers(output) != _without_numbers(shown):
        yield f"the commands print:\n{output}"


def check_config(page: Page, block: Block) -> Iterator[str]:
    name = "minimq.toml" if block.language == "toml" else "broker.conf"
    status, output = _run(page, [f"minimq config check {name}"], {name: block.text})
    if status:
        yield output


def _without_numbers(text: str) -> list[str]:
    return re.sub(r"[\w…]*\d[\w…]*( \d\w*)*", "0", text).split()


def _run(page: Page, commands: list[str], given: dict[str, str] | None = None) -> tuple[int, str]:
    folder = Path(tempfile.mkdtemp(prefix=page.path.stem, dir=os.environ["TEST_HOME"]))
    config = next((block.text for block in page.blocks if block.language == "toml"), "")
    for name, text in {"page.toml": config, **(given or {})}.items():
        (folder / name).write_text(text)
    script = [f"source '{ROOT}/tests/docs/given.sh' {page.path.stem}", *commands]
    with (folder / "output.log").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", "\n".join(script)],
            cwd=folder,
            env={**os.environ, "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with suppress(subprocess.TimeoutExpired):
        shell.wait(_PATIENCE_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    return shell.wait(), (folder / "output.log").read_text()
