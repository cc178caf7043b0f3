"""Runs generated operations on minimq --strict and on real RocketMQ, and compares the answers."""

import argparse
import random
import sys
from pathlib import Path

from harness import minimq
from harness.process import as_command, exit_on_sigterm

import catalog
import recordings
import report
from differences import Verdict, judge
from operation import Sequence
from profiles import PROFILES
from recordings import Recording
from report import Report
from servers import Real, rocketmq, run_on_minimq
from shrink import shrink

# RocketMQ rewrites its whole table of topics at each change, so a cluster serves only so many.
_SEQUENCES_PER_CLUSTER = 600


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="compare fresh sequences; needs Java and Maven")
    run.add_argument("--sequences", type=int, default=80, metavar="N", help="for each profile")
    run.add_argument("--seed", type=int, help="the first one (default: at random)")
    run.add_argument("--shrink", type=int, default=3, metavar="N", help="kinds to shrink (3)")
    run.add_argument("--record", type=Path, metavar="DIR", help="keep RocketMQ's answers")
    run.add_argument("--repeats", type=int, default=2, metavar="N", help="of what differs (2)")
    replay = commands.add_parser("replay", help="compare with recorded answers")
    replay.add_argument("folder", type=Path, nargs="?", default=recordings.FOLDER)
    for command in (run, replay):
        command.add_argument("--profile", choices=PROFILES, action="append", help="default: all")
    commands.add_parser("docs", help="write differences.toml into docs/compatibility.md")
    commands.add_parser("catalog", help="read the requests and settings from the jars again")
    return parser.parse_args()


class Comparison:
    def __init__(self, profile: str, binary: Path, findings: Report) -> None:
        self._profile = profile
        self._binary = binary
        self._findings = findings

    def replay(self, recording: Recording) -> None:
        for (sequence, _), verdict in zip(recording, self._judge(recording), strict=True):
            self._findings.add(self._profile, sequence, verdict)

    def run(self, sequences: list[Sequence], repeats: int) -> Recording:
        """RocketMQ does much in the background, and a busy machine lets a request overtake that.
        So a difference counts only if no repetition on a new cluster is without it."""
        with rocketmq(PROFILES[self._profile]) as real:
            recording = real.record(sequences)
        verdicts = self._judge(recording)
        if repeats and any(verdict.unlisted for verdict in verdicts):
            with rocketmq(PROFILES[self._profile]) as real:
                for _ in range(repeats):
                    self._repeat(real, recording, verdicts)
        for (sequence, _), verdict in zip(recording, verdicts, strict=True):
            self._findings.add(self._profile, sequence, verdict)
        return recording

    def _repeat(self, real: Real, recording: Recording, verdicts: list[Verdict]) -> None:
        doubtful = [at for at, verdict in enumerate(verdicts) if verdict.unlisted]
        again = real.record([recording[at][0] for at in doubtful])
        for at, repeated, verdict in zip(doubtful, again, self._judge(again), strict=True):
            if not verdict.unlisted and len(verdict.compared) >= verdicts[at].agreed:
                recording[at], verdicts[at] = repeated, verdict
                self._findings.unsteady += 1

    def show_shrunk(self, real: Real, kind: str) -> None:
        _, sequence, difference = self._findings.example(kind)
        sequence, difference = shrink(
            sequence, difference, lambda candidates: self._judge(real.record(candidates))
        )
        print(f"\n{kind}, shrunk from seed {sequence.seed} of profile {self._profile}:")
        for operation in sequence.operations[:-1]:
            print(f"    {operation}")
        report.show_difference(difference)

    def _judge(self, recording: Recording) -> list[Verdict]:
        sequences = [sequence for sequence, _ in recording]
        ours = run_on_minimq(self._binary, PROFILES[self._profile], sequences)
        return [
            judge(*recorded, answers) for recorded, answers in zip(recording, ours, strict=True)
        ]


def run(arguments: argparse.Namespace, binary: Path, findings: Report) -> None:
    seed = random.randrange(10**9) if arguments.seed is None else arguments.seed
    shrunk: set[str] = set()
    for profile in arguments.profile or PROFILES:
        comparison = Comparison(profile, binary, findings)
        recording: Recording = []
        while left := min(arguments.sequences - len(recording), _SEQUENCES_PER_CLUSTER):
            print(f"profile {profile}, seeds {seed} to {seed + left - 1}", flush=True)
            sequences = [PROFILES[profile].generate(seed + step) for step in range(left)]
            recording += comparison.run(sequences, arguments.repeats)
            seed += left
        if arguments.record:
            recordings.save(arguments.record, profile, recording)
        if kinds := sorted(findings.kinds.keys() - shrunk)[: arguments.shrink - len(shrunk)]:
            with rocketmq(PROFILES[profile]) as real:
                for kind in kinds:
                    comparison.show_shrunk(real, kind)
            shrunk.update(kinds)


def main() -> int:
    arguments = parse_arguments()
    exit_on_sigterm()
    if arguments.command in ("docs", "catalog"):
        (report.write_page if arguments.command == "docs" else catalog.refresh)()
        return 0
    binary, findings = minimq.binary(), Report()
    if arguments.command == "run":
        run(arguments, binary, findings)
    else:
        for profile in arguments.profile or recordings.profiles_in(arguments.folder):
            Comparison(profile, binary, findings).replay(recordings.load(arguments.folder, profile))
    findings.show()
    if not report.is_page_current():
        print("docs/compatibility.md is behind differences.toml: run scripts/compare docs")
        return 1
    return 1 if findings.kinds else 0


if __name__ == "__main__":
    with as_command("scripts/compare", FileNotFoundError):
        sys.exit(main())
