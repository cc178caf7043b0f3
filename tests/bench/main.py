"""Measures minimq beside RocketMQ 5.5.0 in one run, on Linux. See docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from harness.process import as_command, exit_on_sigterm

import clients
import footprint
import quick_start
import report
import throughput
from servers import Bench

PARTS = {
    "footprint": footprint.measure,
    "quick-start": quick_start.measure,
    "throughput": throughput.measure,
    "go-load": clients.go_load,
    "kit": clients.under_a_kit,
    "clients": clients.first_messages,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="also draw the ratios")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")

    exit_on_sigterm()
    rows: list[report.Row] = []
    with tempfile.TemporaryDirectory(prefix="minimq-bench-") as scratch:
        bench = Bench(Path(scratch))
        for name in arguments.parts or PARTS:
            measured = list(PARTS[name](bench))
            print(f"\n## {name}\n\n{report.table(measured)}", flush=True)
            rows += measured
    if arguments.plot:
        arguments.plot.write_text(report.plot(rows))


if __name__ == "__main__":
    with as_command("scripts/bench"):
        main()
