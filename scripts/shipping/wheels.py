"""The pytest plugin: a wheel for each platform."""

import base64
import hashlib
import tomllib
from pathlib import Path

from . import licences
from .platforms import Binary
from .release import KITS, VERSION, Release, below, files_under, zipped


def pack(release: Release) -> list[Path]:
    return [_wheel(binary, release) for binary in release.binaries]


def _wheel(binary: Binary, release: Release) -> Path:
    project = tomllib.loads((KITS / "python/pyproject.toml").read_text())["project"]
    # 1.0.0-rc.1 is 1.0.0rc.1 here, as a hyphen parts the fields of a wheel's name.
    version = VERSION.replace("-", "")
    stem = f"pytest_minimq-{version}"
    # As a script, so that the environment gets the `minimq` command too.
    script = f"{stem}.data/scripts/{binary.platform.command}"
    files = files_under(KITS / "python", "pytest_minimq/*.py")
    files |= {"pytest_minimq/py.typed": b"", script: binary.content}
    metadata = {
        "METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {project['name']}",
            f"Version: {version}",
            f"Summary: {project['description']}",
            "License: Apache-2.0",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {needed}" for needed in project["dependencies"]),
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Root-Is-Purelib: false",
            *(f"Tag: py3-none-{tag}" for tag in binary.wheel_tags),
        ],
        "entry_points.txt": [
            "[pytest11]",
            f"minimq = {project['entry-points']['pytest11']['minimq']}",
        ],
    }
    texts = {name: "".join(f"{it}\n" for it in lines).encode() for name, lines in metadata.items()}
    files |= below(f"{stem}.dist-info", texts | licences.of_binary())
    record = f"{stem}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    name = f"{stem}-py3-none-{'.'.join(binary.wheel_tags)}.whl"
    return release.write(name, zipped(files, [script]))


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
