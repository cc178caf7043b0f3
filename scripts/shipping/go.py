"""The Go kit, laid out as a module proxy. It knows its release's address and checksums."""

import json
from pathlib import Path

from . import archives
from .licences import LICENSE
from .release import KITS, VERSION, Release, below, files_under, zipped

_MODULE = "minimq.dev/minimqtest"


def pack(release: Release) -> list[Path]:
    archives.write_archives(release)
    sources = files_under(KITS / "go", "*.go")
    files = {name: content for name, content in sources.items() if not name.endswith("_test.go")}
    files |= {"go.mod": (KITS / "go/go.mod").read_bytes(), **LICENSE}
    known = {
        binary.platform.name: {"Path": release.archive(binary), "SHA256": release.checksum(binary)}
        for binary in release.binaries
    }
    files["release.json"] = json.dumps({"URL": release.url, "Archives": known}, indent=2).encode()

    folder, version = f"go/{_MODULE}/@v", f"v{VERSION}"
    release.write(f"{folder}/{version}.info", json.dumps({"Version": version}))
    release.write(f"{folder}/{version}.mod", files["go.mod"])
    module = release.write(f"{folder}/{version}.zip", zipped(below(f"{_MODULE}@{version}", files)))
    release.write(f"{folder}/list", "".join(f"{it.stem}\n" for it in module.parent.glob("*.zip")))
    return [module]
