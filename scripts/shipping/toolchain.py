"""Compiles for any platform on Linux: conda-forge's Rust, with Zig as C compiler and linker."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import tools
from harness.paths import ROOT, TARGET

from .platforms import Platform

_RUST = "1.96.0"
BUILD_DIR = TARGET / "cross"


def rust() -> dict[str, str]:
    """The variables that find the compilers."""
    folder = tools.from_conda_forge(f"rust={_RUST}", f"rust-src={_RUST}")
    path = os.pathsep.join([str(folder), str(_zig()), os.environ["PATH"]])
    return {"PATH": path, "CARGO": str(folder / "cargo")}


def environment(platform: Platform) -> dict[str, str]:
    """The variables with which `cargo-zigbuild` works for this platform."""
    return {
        **rust(),
        "CARGO_TARGET_DIR": str(BUILD_DIR),
        "CARGO_BUILD_TARGET": platform.target,
        "CARGO_INCREMENTAL": "0",
        # conda-forge has no standard library for musl or MinGW, so each is built from source.
        "RUSTC_BOOTSTRAP": "1",
        "CARGO_UNSTABLE_BUILD_STD": "std",
        # When it optimises for Windows, Zig refuses the __DATE__ in mimalloc.
        "CFLAGS_x86_64_pc_windows_gnu": "-Wno-date-time",
        # A library built so has no start-up files for musl. Zig has.
        "RUSTFLAGS": "-Clink-self-contained=no" if platform.target.endswith("musl") else "",
    }


def build(platform: Platform, debug: bool, flags: Sequence[str] = ()) -> Path:
    print(f"building for {platform.name}", file=sys.stderr, flush=True)
    command = ["cargo-zigbuild", "zigbuild", "--locked", "--target", platform.target]
    command += ["--profile", "dev" if debug else "shipped", *flags]
    subprocess.run(command, cwd=ROOT, env=os.environ | environment(platform), check=True)
    return BUILD_DIR / platform.target / ("debug" if debug else "shipped") / platform.command


def build_windows_library(source: Path, library: Path) -> None:
    command = [_zig() / "python", "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-shared"]
    subprocess.run([*map(str, command), source, "-ladvapi32", "-o", library], check=True)


def _zig() -> Path:
    return tools.from_pypi(Path(__file__).with_name("requirements.txt"))
