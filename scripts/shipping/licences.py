"""The licences that go with every copy of the binary: its own, and those of the crates in it."""

import json
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from harness.paths import ROOT

from .platforms import PLATFORMS

LICENSE = {"LICENSE": (ROOT / "LICENSE").read_bytes()}
_FILES = ("LICEN[CS]E*", "COPYING*", "NOTICE*", "licen[cs]e*")
_PREFACE = """\
minimq contains Rust's standard library (MIT or Apache-2.0), on Linux musl (MIT), on Windows
parts of MinGW-w64's runtime, and these crates. Not each is in the binary of each platform.
"""


@cache
def of_binary() -> dict[str, bytes]:
    crates = sorted(_linked_crates(), key=lambda crate: (crate["name"], crate["version"]))
    listed = [f"{crate['name']} {crate['version']}: {crate['license']}" for crate in crates]
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for crate in crates:
        folder = Path(crate["manifest_path"]).parent
        # Some have C sources with a licence of their own.
        for path in sorted(path for pattern in _FILES for path in folder.rglob(pattern)):
            if path.is_file():
                users[path.read_text("utf-8", "replace").strip()][crate["name"]] = None
    texts = [f"{'=' * 79}\n{', '.join(names)}\n\n{text}\n" for text, names in users.items()]
    return {**LICENSE, "THIRD-PARTY.txt": "\n".join([_PREFACE, *listed, "", *texts]).encode()}


def _linked_crates() -> list[dict[str, Any]]:
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    command += [f"--filter-platform={platform.target}" for platform in PLATFORMS.values()]
    metadata = json.loads(subprocess.check_output(command, cwd=ROOT))
    packages = {package["id"]: package for package in metadata["packages"]}
    needs = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    linked: set[str] = set()
    waiting = list(metadata["workspace_default_members"])
    while waiting:
        crate = waiting.pop()
        is_macro = any("proc-macro" in target["kind"] for target in packages[crate]["targets"])
        if crate not in linked and not is_macro:
            linked.add(crate)
            for need in needs[crate]:
                waiting += [need["pkg"] for use in need["dep_kinds"] if use["kind"] is None]
    return [packages[crate] for crate in linked if packages[crate]["source"]]
