"""What the server's process holds over time, as /proc tells it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

MIB = 1 << 20
PARTS = 6


class Sample(NamedTuple):
    memory: int
    log: int
    metadata: int
    descriptors: int
    threads: int


class Usage:
    def __init__(self, pid: int, data_dir: Path) -> None:
        self._process = Path(f"/proc/{pid}")
        self._data_dir = data_dir.resolve()
        self._segments: set[Path] = set()
        self.samples: list[Sample] = []

    def record(self) -> None:
        self._segments.update(self._data_dir.glob("brokers/*/log/*.log"))
        memory = int((self._process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        disk = self._size("log"), self._size("meta")
        self.samples.append(Sample(memory, *disk, len(self.descriptors()), self.threads()))

    def deleted_segments(self) -> int:
        return sum(not segment.exists() for segment in self._segments)

    def threads(self) -> int:
        return len(os.listdir(self._process / "task"))

    def descriptors(self) -> list[str]:
        """What is open, other than the data directory's present files, each of them once."""
        targets = []
        for descriptor in (self._process / "fd").iterdir():
            with suppress(FileNotFoundError):
                targets.append(os.readlink(descriptor))
        for target in set(targets):
            if Path(target).is_relative_to(self._data_dir) and Path(target).exists():
                targets.remove(target)
        return sorted(targets)

    def _size(self, folder: str) -> int:
        size = 0
        for file in self._data_dir.glob(f"brokers/*/{folder}/**/*"):
            with suppress(FileNotFoundError):
                size += file.stat().st_size
        return size

    def _parts(self) -> list[list[Sample]]:
        count = len(self.samples)
        return [
            self.samples[count * at // PARTS : count * (at + 1) // PARTS] for at in range(PARTS)
        ]

    def growth(self) -> Iterator[str]:
        """What is still growing in the second half. Bounded tables fill in the first."""
        parts = self._parts()
        for measure in ("memory", "log", "metadata"):
            middle, end = (
                median(getattr(sample, measure) for sample in parts[at])
                for at in (PARTS // 2 - 1, -1)
            )
            if end > middle * 1.05 + MIB:
                yield f"the {measure} grew from {middle / MIB:.1f} to {end / MIB:.1f} MiB"

    def table(self) -> str:
        """The peak of each measure, in each part of the run."""
        peaks = [Sample(*map(max, zip(*part, strict=True))) for part in self._parts() if part]
        rows = {
            "Peak in sixth": [f"{at + 1}" for at in range(len(peaks))],
            "Resident memory, MiB": [f"{peak.memory / MIB:.1f}" for peak in peaks],
            "Log on disk, MiB": [f"{peak.log / MIB:.1f}" for peak in peaks],
            "Metadata on disk, MiB": [f"{peak.metadata / MIB:.1f}" for peak in peaks],
            "Descriptors": [f"{peak.descriptors}" for peak in peaks],
            "Threads": [f"{peak.threads}" for peak in peaks],
        }
        return "\n".join(
            f"{title:22}{''.join(f'{cell:>7}' for cell in cells)}" for title, cells in rows.items()
        )
