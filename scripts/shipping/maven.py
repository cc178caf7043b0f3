"""The Java kit: one artifact with every platform's binary, laid out as a repository."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from harness.maven import QUICK_JVM, class_path

from . import licences
from .release import KITS, VERSION, Files, Release, below, files_under, zipped

_KIT = KITS / "java"
_STEM = f"maven/dev/minimq/minimq-testkit/{VERSION}/minimq-testkit-{VERSION}"


def pack(release: Release) -> list[Path]:
    binaries = {
        f"dev/minimq/bin/{it.platform.name}/{it.platform.command}": it.content
        for it in release.binaries
    }
    pom = (_KIT / "pom.xml").read_text().replace("0-SNAPSHOT", VERSION)
    notices = below("META-INF", licences.of_binary())
    parts = {
        ".jar": zipped({**_classes(), **notices, **binaries}, binaries),
        "-sources.jar": zipped(files_under(_KIT / "src/main/java")),
        "-javadoc.jar": zipped(_javadoc()),
        ".pom": pom.encode(),
    }
    for ending, content in parts.items():
        release.write(f"{_STEM}{ending}.sha1", hashlib.sha1(content).hexdigest())
    return [release.write(_STEM + ending, content) for ending, content in parts.items()]


def _classes() -> Files:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([_KIT / "build", folder], check=True)
        return files_under(Path(folder))


def _javadoc() -> Files:
    command = ["javadoc", *(f"-J{flag}" for flag in QUICK_JVM), "-quiet", "-notimestamp"]
    command += ["-encoding", "UTF-8", "-Xdoclint:all,-missing", "-cp", class_path(_KIT / "pom.xml")]
    command += ["-sourcepath", str(_KIT / "src/main/java")]
    command += ["-subpackages", "dev.minimq", "-exclude", "dev.minimq.internal"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "-d", folder], check=True)
        return files_under(Path(folder))
