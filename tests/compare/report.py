"""What a run found and covered, and the table of docs/compatibility.md."""

import re
from collections import Counter, defaultdict

from harness.paths import ROOT

from catalog import CODES, visible_settings
from differences import ACCEPTED, Difference, Verdict
from operation import PAUSE, Sequence
from profiles import varied_settings
from proxy import METHODS

_PAGE = ROOT / "docs" / "compatibility.md"
_LINE_LENGTH = 600


class Report:
    def __init__(self) -> None:
        self.kinds: dict[str, list[tuple[str, Sequence, Difference]]] = defaultdict(list)
        self.unsteady = 0
        """Sequences that differed once, and agreed when RocketMQ ran them again."""
        self._sent: Counter[str] = Counter()
        self._listed: Counter[str] = Counter()

    @property
    def operations(self) -> int:
        return self._sent.total() - self._sent[PAUSE]

    def add(self, profile: str, sequence: Sequence, verdict: Verdict) -> None:
        self._sent.update(operation.name for operation in verdict.compared)
        self._listed.update(verdict.listed)
        for difference in verdict.unlisted:
            self.kinds[difference.kind].append((profile, sequence, difference))

    def example(self, kind: str) -> tuple[str, Sequence, Difference]:
        return min(self.kinds[kind], key=lambda found: found[2].index)

    def show(self) -> None:
        for kind in sorted(self.kinds):
            profile, sequence, difference = self.example(kind)
            place = f"profile {profile}, seed {sequence.seed}, operation {difference.index}"
            print(f"\n{len(self.kinds[kind])} x {kind} ({place})")
            show_difference(difference)
        print()
        for entry in ACCEPTED:
            if self._listed[entry["case"]]:
                print(f"{self._listed[entry['case']]:7} accepted: {entry['case']}")
        codes, calls = (len(self._sent.keys() & set(names)) for names in (CODES, METHODS))
        settings = visible_settings()
        print(
            f"The profiles change {len(settings & varied_settings())} of {len(settings)} settings."
        )
        print(
            f"{self.operations} operations, with {codes} of {len(CODES)} request codes and {calls} "
            f"of {len(METHODS)} gRPC calls: {len(self.kinds)} kinds of difference that are not "
            f"listed. RocketMQ disagreed with itself on {self.unsteady} sequences."
        )


def show_difference(difference: Difference) -> None:
    print(f"    {difference.operation[:_LINE_LENGTH]}")
    print(f"    RocketMQ: {difference.rocketmq[:_LINE_LENGTH]}")
    print(f"    minimq:   {difference.minimq[:_LINE_LENGTH]}")


def page_with_table() -> str:
    rows = [["Case", "RocketMQ 5.5.0", "minimq", "Reason"], ["---"] * 4]
    rows += [[entry[key] for key in ("case", "rocketmq", "minimq", "reason")] for entry in ACCEPTED]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    marks = re.compile(
        r"(?<=<!-- accepted: written by scripts/compare docs -->\n).*?(?=<!--)", re.DOTALL
    )
    return marks.sub(table.replace("\\", r"\\"), _PAGE.read_text(), count=1)


def is_page_current() -> bool:
    return _PAGE.read_text() == page_with_table()


def write_page() -> None:
    _PAGE.write_text(page_with_table())
