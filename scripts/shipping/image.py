"""The container image for each Linux processor, as an OCI archive that `docker load` also takes."""

import gzip
import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from harness import dockerfile
from harness.paths import ROOT
from harness.process import HarnessError

from . import licences
from .platforms import Binary
from .release import VERSION, Release, tarred

_PROCESSORS = {"linux-x64": "amd64", "linux-arm64": "arm64"}
_HOSTS = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}
_KIND = "application/vnd.oci.image"
_ROCKETMQ_USER = 3000


def pack(release: Release) -> list[Path]:
    binaries = {it.platform.name: it for it in release.binaries if it.platform.name in _PROCESSORS}
    host = binaries.get(_HOSTS.get(platform.machine(), ""))
    if binaries and not host:
        raise HarnessError(
            "the image needs a Linux binary that runs here, to write RocketMQ's home"
        )
    return [
        release.write(f"v{VERSION}/minimq-image-{name}.tar.gz", _archive(binary, host or binary))
        for name, binary in binaries.items()
    ]


def _archive(binary: Binary, host: Binary) -> bytes:
    files: dict[str, bytes] = {}

    def blob(kind: str, content: bytes) -> dict[str, Any]:
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"mediaType": f"{_KIND}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    def path(described: dict[str, Any]) -> str:
        return f"blobs/{described['digest'].replace(':', '/')}"

    system = {"architecture": _PROCESSORS[binary.platform.name], "os": "linux"}
    root = _root(binary, host)
    layer = blob("layer.v1.tar+gzip", gzip.compress(root, compresslevel=6, mtime=0))
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(root).hexdigest()}"]}
    described = {**system, "config": dockerfile.configuration(), "rootfs": layers}
    config = blob("config.v1+json", _json(described))
    parts = {"schemaVersion": 2, "config": config, "layers": [layer]}
    manifest = blob("manifest.v1+json", _json({**parts, "mediaType": f"{_KIND}.manifest.v1+json"}))

    tag = f"minimq:{VERSION}"
    names = {
        "org.opencontainers.image.ref.name": tag,
        "io.containerd.image.name": f"docker.io/library/{tag}",
    }
    listed = {**manifest, "platform": system, "annotations": names}
    files["oci-layout"] = _json({"imageLayoutVersion": "1.0.0"})
    files["index.json"] = _json({"schemaVersion": 2, "manifests": [listed]})
    # What Docker reads unless it stores its images in containerd.
    files["manifest.json"] = _json(
        [{"Config": path(config), "RepoTags": [tag], "Layers": [path(layer)]}]
    )
    return tarred(files)


def _root(binary: Binary, host: Binary) -> bytes:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = _ROCKETMQ_USER if entry.name.startswith("home/rocketmq") else 0
        entry.uname, entry.gname, entry.mtime = "", "", 0
        return entry

    with tempfile.TemporaryDirectory() as scratch:
        own, runnable, root = (Path(scratch, name) for name in ("own", "runnable", "root"))
        own.write_bytes(binary.content)
        runnable.write_bytes(host.content)
        runnable.chmod(0o755)
        command = [ROOT / "image/lay-out", own, root, _PROCESSORS[binary.platform.name]]
        subprocess.run(
            [str(it) for it in command],
            env={**os.environ, "HOST_MINIMQ": str(runnable)},
            check=True,
        )
        documents = root / "usr/share/doc/minimq"
        documents.mkdir(parents=True, exist_ok=True)
        for name, content in licences.of_binary().items():
            (documents / name).write_bytes(content)
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for top in sorted(root.iterdir()):
                archive.add(top, top.name, filter=anonymous)
        return buffer.getvalue()


def _json(value: object) -> bytes:
    return json.dumps(value).encode()
