"""Reads the Markdown pages: their code blocks, links, headings and code spans."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.paths import ROOT

_FENCE = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_NOT_OURS = {"target", "node_modules", "dist", "corpus", "__pycache__"}


def files(*folders: str) -> Iterator[Path]:
    for top in folders:
        for folder, children, names in os.walk(ROOT / top):
            children[:] = sorted(it for it in children if it not in _NOT_OURS and it[0] != ".")
            yield from (Path(folder, name) for name in sorted(names))


class Block(NamedTuple):
    line: int
    language: str
    text: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path.relative_to(ROOT))
        text = path.read_text(encoding="utf-8")
        self.blocks = [
            Block(text.count("\n", 0, found.start()) + 1, found[1], found[2])
            for found in _FENCE.finditer(text)
        ]
        self.prose = _FENCE.sub("", text)

    def spans(self) -> list[str]:
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def links(self) -> list[str]:
        targets = re.findall(r"\]\(([^)\s]+)\)", self.prose)
        return [target for target in targets if "://" not in target]

    def anchors(self) -> list[str]:
        """As GitHub makes them."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
