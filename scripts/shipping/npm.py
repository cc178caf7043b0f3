"""The Node.js kit.

`npm/` has one package for all platforms, with an optional dependency for each, and serves as
their registry. Beside it, a tarball for each platform needs no registry.
"""

import base64
import hashlib
import json
import subprocess
from pathlib import Path
from typing import Any

from . import licences
from .platforms import Binary
from .release import KITS, VERSION, Files, Release, below, files_under, tarred

Manifest = dict[str, Any]


def pack(release: Release) -> list[Path]:
    subprocess.run([KITS / "node/build"], check=True)
    code = files_under(KITS / "node", "dist/**/*")
    kit = json.loads((KITS / "node/package.json").read_text()) | {"version": VERSION}
    del kit["private"], kit["workspaces"], kit["devDependencies"]
    written, optional = [], {}
    for binary in release.binaries:
        fields, files = _carrying(binary)
        name = f"@minimq/{binary.platform.name}"
        optional[name] = VERSION
        part = {"name": name, "version": VERSION, "license": kit["license"]} | fields
        written.append(_register(release, part, files))
        whole = f"{kit['name']}-{VERSION}-{binary.platform.name}.tgz"
        written.append(release.write(whole, _tarball(kit | fields, {**code, **files})))
    return [*written, _register(release, kit | {"optionalDependencies": optional}, code)]


def _carrying(binary: Binary) -> tuple[Manifest, Files]:
    platform = binary.platform
    path = f"bin/{platform.command}"
    fields = {"bin": {"minimq": path}, "os": [platform.node_system], "cpu": [platform.processor]}
    return fields, {path: binary.content}


def _tarball(manifest: Manifest, files: Files) -> bytes:
    notices = licences.of_binary() if "bin" in manifest else licences.LICENSE
    described = {"package.json": json.dumps(manifest, indent=2).encode(), **notices, **files}
    commands = [f"package/{path}" for path in manifest.get("bin", {}).values()]
    return tarred(below("package", described), commands)


def _register(release: Release, manifest: Manifest, files: Files) -> Path:
    """Writes a tarball, and the document in which npm looks for it, beside earlier versions."""
    name, content = manifest["name"], _tarball(manifest, files)
    tarball = f"npm/{name.removeprefix('@').replace('/', '-')}-{VERSION}.tgz"
    digest = base64.b64encode(hashlib.sha512(content).digest()).decode()
    source = {"tarball": f"{release.url}/{tarball}", "integrity": f"sha512-{digest}"}
    index = release.out / "npm" / name
    versions = json.loads(index.read_text())["versions"] if index.exists() else {}
    versions[VERSION] = manifest | {"dist": source}
    document = {"name": name, "dist-tags": {"latest": VERSION}, "versions": versions}
    release.write(f"npm/{name}", json.dumps(document, indent=2))
    return release.write(tarball, content)
