"""Packs stand-ins that have the headers of the five binaries, and looks at what comes out."""

import json
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
import zipfile
from itertools import pairwise
from pathlib import Path

from harness.paths import ROOT
from installs import mirror
from shipping.release import VERSION


def elf(machine: int, segment: int = 1) -> bytes:
    return struct.pack("<6s12xH12xQ14xHH6xI", b"\x7fELF\x02\x01", machine, 64, 56, 1, segment)


def mach_o(machine: int, major: int) -> bytes:
    return struct.pack("<II8xI12xIIII", 0xFEEDFACF, machine, 1, 0x32, 16, 1, major << 16)


BINARIES = {
    "linux-x64": elf(62),
    "linux-arm64": elf(183),
    "mac-x64": mach_o(0x1000007, 13),
    "mac-arm64": mach_o(0x100000C, 13),
    "windows-x64": struct.pack("<2s58xI6s", b"MZ", 64, b"PE\0\0\x64\x86"),
}


class Packages(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="项目 dir")))
        self.dist = self.folder / "dist"
        for name, content in BINARIES.items():
            (self.folder / name).write_bytes(content)

    def call(self, *command: str | Path, status: int = 0) -> str:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def pack(self, *arguments: str, status: int = 0) -> str:
        return self.call(ROOT / "scripts/package", "--out", self.dist, *arguments, status=status)

    def test_a_binary_of_another_platform_is_refused(self) -> None:
        for actual, named in pairwise([*BINARIES, "linux-x64"]):
            complaint = self.pack(actual, "--platform", named, status=1)
            self.assertIn(f"is for {actual}, not for {named}", complaint)
        self.assertFalse(self.dist.exists())

    def test_what_is_no_binary_is_refused(self) -> None:
        for content in (b"", b"#!/bin/sh\n", b"MZ", elf(62)[:30], elf(243), mach_o(7, 13)):
            (self.folder / "odd").write_bytes(content)
            self.assertIn("is no program for any of", self.pack("odd", status=1))
        self.assertIn("two of the binaries", self.pack("mac-x64", "mac-x64", status=1))
        self.assertIn("is no address", self.pack("mac-x64", "--url", "http://a/$(b)", status=2))
        self.assertIn(VERSION, self.call(ROOT / "scripts/release", "--tag", "v0.0.0", status=1))

    def test_later_platforms_join_the_first_in_one_artifact(self) -> None:
        first, *others = BINARIES
        self.pack(first, "--only", "wheel")
        self.pack(*others, "--only", "maven")
        stem = self.dist / f"maven/dev/minimq/minimq-testkit/{VERSION}/minimq-testkit-{VERSION}"
        for name, content in BINARIES.items():
            [binary] = zipfile.Path(f"{stem}.jar", f"dev/minimq/bin/{name}/").iterdir()
            self.assertEqual(binary.read_bytes(), content)
        self.assertTrue(zipfile.Path(f"{stem}-sources.jar", "dev/minimq/Minimq.java").exists())
        self.assertTrue(zipfile.Path(f"{stem}-javadoc.jar", "dev/minimq/Minimq.html").exists())
        self.assertIn(f"<version>{VERSION}</version>", Path(f"{stem}.pom").read_text())

    def test_pip_takes_the_wheel_of_its_platform(self) -> None:
        self.pack(*BINARIES, "--only", "wheel")
        tags = ["musllinux_1_1_x86_64", "manylinux_2_17_aarch64", "macosx_14_0_x86_64"]
        for name, tag in zip(BINARIES, [*tags, "macosx_14_0_arm64", "win_amd64"], strict=True):
            flags = ["--no-index", "--no-deps", "--find-links=dist", f"--platform={tag}"]
            self.call("python3", "-m", "pip", "download", *flags, f"--dest={tag}", "pytest-minimq")
            [wheel] = (self.folder / tag).iterdir()
            [binary] = zipfile.Path(wheel, f"pytest_minimq-{VERSION}.data/scripts/").iterdir()
            self.assertEqual(binary.read_bytes(), BINARIES[name])

    def test_a_binary_comes_with_the_licences_of_what_it_links(self) -> None:
        self.pack("windows-x64", "--only", "archives")
        [archive] = self.dist.glob("v*/*.zip")
        notices = zipfile.Path(archive, "THIRD-PARTY.txt").read_text("utf-8")
        for linked in ("\nsled ", "\nwin32job ", "Copyright (c) Tokio Contributors"):
            self.assertIn(linked, notices)
        for left_out in ("\nproptest ", "\nserde_derive "):
            self.assertNotIn(left_out, notices)

    def test_a_wheel_promises_no_alpine_for_a_binary_that_needs_glibc(self) -> None:
        (self.folder / "dynamic").write_bytes(elf(62, segment=3))
        self.assertIn("py3-none-linux_x86_64.whl", self.pack("dynamic", "--only", "wheel"))

    def test_npm_takes_the_binary_of_its_platform_and_the_kit_finds_it(self) -> None:
        self.pack(*BINARIES, "--only", "npm")
        systems = ["linux", "linux", "darwin", "darwin", "win32"]
        with mirror.serving(self.dist) as url:
            for name, system in zip(BINARIES, systems, strict=True):
                project, cpu = self.folder / f"on-{name}", name.partition("-")[2]
                flags = [f"--registry={url}/npm/", f"--os={system}", f"--cpu={cpu}", "--no-audit"]
                self.call("npm", "install", "--prefix", project, *flags, "minimq-testkit")
                [binary] = project.glob("node_modules/@minimq/*/bin/*")
                self.assertEqual(binary.read_bytes(), BINARIES[name])
                # The stand-in cannot run, so the kit's complaint says what it has tried.
                binary.chmod(0o644)
                (project / "start.mjs").write_text(f"""
                    import {{ Minimq }} from 'minimq-testkit';
                    Object.defineProperty(process, 'platform', {{ value: '{system}' }});
                    Object.defineProperty(process, 'arch', {{ value: '{cpu}' }});
                    delete process.env.MINIMQ_BIN;
                    await Minimq.start();""")
                complaint = self.call("node", project / "start.mjs", status=1)
                self.assertIn(f"cannot run {binary}", complaint)
        manifest = json.loads((project / "node_modules/minimq-testkit/package.json").read_text())
        self.assertEqual(manifest["version"], VERSION)

    def test_the_installer_takes_nothing_but_the_listed_archive(self) -> None:
        self.pack(*BINARIES, "--only", "archives")
        release = self.dist / f"v{VERSION}"
        shutil.copytree(release, self.dist / "v7.7.7")
        for archive in release.glob("*.tar.gz"):
            archive.write_bytes(archive.read_bytes() + b"\0")
        (self.dist / "v7.7.7/SHA256SUMS").write_text("<html>Please log in</html>")
        with mirror.serving(self.dist) as url:
            install = ["sh", "dist/install.sh", "--url", url, "--dir", "bin"]
            for flags, clue in [
                ([], "does not have the checksum"),
                (["--version", "v7.7.7"], "does not list"),
                (["--version", "8.8.8"], "cannot download"),
                (["--mirror"], "unknown argument"),
            ]:
                self.assertIn(clue, self.call(*install, *flags, status=1))
        self.assertFalse((self.folder / "bin").exists())

    def test_the_version_stands_in_one_place(self) -> None:
        self.assertIn(f"minimq {VERSION} (", self.call(os.environ["MINIMQ_BIN"], "--version"))
        search = ["git", "-C", str(ROOT), "grep", "-lwF", VERSION, "--", "testkits", "install"]
        self.assertEqual(self.call(*search, ":!*lock*", ":!*go.mod", ":!*go.sum", status=1), "")
