"""The command alone: archives, their checksums, and what installs them."""

import json
from pathlib import Path

from harness.paths import ROOT

from . import licences
from .release import VERSION, Release, tarred, zipped

_SUMMARY = "Stand-in for Apache RocketMQ on laptops and in tests"


def pack(release: Release) -> list[Path]:
    written = write_archives(release)
    sums = [f"{release.checksum(it)}  {it.platform.archive}\n" for it in release.binaries]
    written.append(release.write(f"v{VERSION}/SHA256SUMS", "".join(sums)))
    for name in ("install.sh", "install.ps1"):
        script = (ROOT / "install" / name).read_text()
        script = script.replace("@VERSION@", VERSION).replace("@URL@", release.url)
        written.append(release.write(name, script))
    return [*written, *_homebrew(release), *_scoop(release)]


def write_archives(release: Release) -> list[Path]:
    written = []
    for binary in release.binaries:
        name, command = release.archive(binary), binary.platform.command
        files = {command: binary.content, "README.md": (ROOT / "README.md").read_bytes()}
        files |= licences.of_binary()
        archived = zipped if name.endswith(".zip") else tarred
        written.append(release.write(name, archived(files, [command])))
    return written


def _homebrew(release: Release) -> list[Path]:
    sources = ""
    for system, block in (("darwin", "on_macos"), ("linux", "on_linux")):
        choices = "".join(
            f"    on_{'arm' if binary.platform.processor == 'arm64' else 'intel'} do\n"
            f'      url "{release.url}/{release.archive(binary)}"\n'
            f'      sha256 "{release.checksum(binary)}"\n'
            "    end\n"
            for binary in release.binaries
            if binary.platform.node_system == system
        )
        sources += f"  {block} do\n{choices}  end\n\n" if choices else ""
    formula = f"""class Minimq < Formula
  desc "{_SUMMARY}"
  homepage "{release.url}"
  version "{VERSION}"
  license "Apache-2.0"

{sources}  def install
    bin.install "minimq"
    generate_completions_from_executable(bin/"minimq", "completions")
  end

  test do
    system bin/"minimq", "run", "--", bin/"minimq", "send", "orders", "order 42"
  end
end
"""
    return [release.write("minimq.rb", formula)] if sources else []


def _scoop(release: Release) -> list[Path]:
    binary = next((it for it in release.binaries if it.platform.name == "windows-x64"), None)
    if not binary:
        return []
    source = {"url": f"{release.url}/{release.archive(binary)}", "hash": release.checksum(binary)}
    manifest = {
        "version": VERSION,
        "description": _SUMMARY,
        "homepage": release.url,
        "license": "Apache-2.0",
        "architecture": {"64bit": source},
        "bin": "minimq.exe",
    }
    return [release.write("minimq.json", json.dumps(manifest, indent=2))]
