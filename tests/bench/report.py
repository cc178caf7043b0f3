"""Figures as a Markdown table and as a plot."""

import math
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    minimq: float
    other: float | None = None
    """RocketMQ's figure, unless the measure names something else to compare with."""
    times: float | None = None
    """The target, as how many times better minimq should be."""
    at_most: float | None = None
    """The target, as a bound on minimq's own figure."""
    plotted: bool = False

    def ratio(self) -> float | None:
        if not self.other or not self.minimq:
            return None
        return self.minimq / self.other if self.unit == "/s" else self.other / self.minimq

    def verdict(self) -> str:
        if self.times is not None:
            target, met = f"{_number(self.times)}x", (self.ratio() or 0) >= self.times
        elif self.at_most is not None:
            target, met = f"at most {_number(self.at_most)}", self.minimq <= self.at_most
        else:
            return ""
        return target if met else f"{target}: **missed**"


def table(rows: list[Row]) -> str:
    lines = ["| Measure | minimq | RocketMQ | Better by | Target |", "|---|--:|--:|--:|---|"]
    for row in rows:
        other = "" if row.other is None else f"{_number(row.other)} {row.unit}"
        ratio = f"{_number(times)}x" if (times := row.ratio()) else ""
        cells = (row.measure, f"{_number(row.minimq)} {row.unit}", other, ratio, row.verdict())
        lines.append(f"| {' | '.join(cell.strip() for cell in cells)} |")
    return "\n".join(lines)


def plot(rows: list[Row]) -> str:
    """Bars for the ratios on a logarithmic scale, with a tick at each target."""
    left, decade, pitch, top = 330, 100, 26, 36
    bars = [(row, ratio) for row in rows if row.plotted and (ratio := row.ratio())]
    bottom = top + pitch * len(bars)

    def x(ratio: float) -> int:
        return left + round(decade * math.log10(max(ratio, 1)))

    shapes = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{left}" y="20">Times better than RocketMQ 5.5.0 (| is the target)</text>',
    ]
    for step in (10**power for power in range(5)):
        shapes.append(f'<path d="M{x(step)} {top}V{bottom}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x(step)}" y="{bottom + 16}" text-anchor="middle">{step:,}</text>')
    for index, (row, ratio) in enumerate(bars):
        y = top + pitch * index
        end = x(max(ratio, row.times or 1))
        shapes += [
            f'<text x="{left - 8}" y="{y + 17}" text-anchor="end">{escape(row.measure)}</text>',
            f'<rect x="{left}" y="{y + 4}" width="{x(ratio) - left}" height="18" fill="#2f6fde"/>',
            f'<path d="M{x(row.times or 1)} {y + 1}v24" stroke="#111" stroke-width="2"/>',
            f'<text x="{end + 6}" y="{y + 17}">{_number(ratio)}</text>',
        ]
    size = f'width="{left + 5 * decade}" height="{bottom + 28}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])


def _number(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"
