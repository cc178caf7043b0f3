"""What every package is made from."""

import hashlib
import io
import re
import shutil
import tarfile
import tomllib
import zipfile
from argparse import ArgumentTypeError
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from gzip import GzipFile
from pathlib import Path

from harness.paths import ROOT
from harness.process import HarnessError

from . import platforms
from .platforms import Binary

KITS = ROOT / "testkits"
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# Where `python3 -m http.server` serves.
LOCAL_URL = "http://127.0.0.1:8000"

Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Release:
    binaries: Sequence[Binary]
    out: Path
    url: str
    """Where `out` will be served."""

    def archive(self, binary: Binary) -> str:
        """Below `out` and `url`, as on GitHub's releases."""
        return f"v{VERSION}/{binary.platform.archive}"

    def checksum(self, binary: Binary) -> str:
        return hashlib.sha256((self.out / self.archive(binary)).read_bytes()).hexdigest()

    def write(self, name: str, content: bytes | str) -> Path:
        path = self.out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


def address(text: str) -> str:
    """It is written into scripts of three languages, so it may hold nothing that one would read."""
    if not re.fullmatch(r"https?://[\w.:/%~+@\[\]-]+", text, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is no address such as https://example.com/minimq")
    return text.rstrip("/")


def gather(given: Sequence[Binary], out: Path) -> list[Binary]:
    """These, and those of other platforms that were packed into `out` for this version before."""
    kept = out / ".binaries" / VERSION
    kept.mkdir(parents=True, exist_ok=True)
    names = [binary.platform.name for binary in given]
    for binary in given:
        if names.count(binary.platform.name) > 1:
            raise HarnessError(f"two of the binaries are for {binary.platform.name}")
    for binary in given:
        (kept / binary.platform.name).write_bytes(binary.content)
    return [platforms.read(kept / name) for name in platforms.PLATFORMS if (kept / name).exists()]


def forget_binaries(out: Path) -> None:
    shutil.rmtree(out / ".binaries", ignore_errors=True)


def files_under(folder: Path, pattern: str = "**/*") -> dict[str, bytes]:
    paths = sorted(path for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def below(folder: str, files: Files) -> dict[str, bytes]:
    return {f"{folder}/{name}": content for name, content in files.items()}


# Neither kind of archive holds a time, so the same files give the same checksum.
def zipped(files: Files, executables: Collection[str] = ()) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in executables else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files: Files, executables: Collection[str] = ()) -> bytes:
    buffer = io.BytesIO()
    with (
        GzipFile(fileobj=buffer, mode="wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755 if name in executables else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
