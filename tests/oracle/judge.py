"""Holds each verdict of minimq against the record."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from plan import RETRIES, Message
from record import Record

ENDS = "success failure"
# No message here is ever in one of these states.
NEVER = {"not_found", "aged_out", "recalled", "no_subscriber", "not_subscribed", "skipped"}
NEVER |= {"broker_stopped", "topic_disabled", "group_disabled"}


class Verdict(NamedTuple):
    control: str
    """A wait's `for`, `redeliver`, or `why` and the reason."""
    messages: list[Message]
    """Those that it vouches for."""
    asked: int
    answered: int


class Judge:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._silences: dict[str, list[Verdict]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()

    def hear(self, verdicts: Iterable[Verdict]) -> None:
        """Also goes back to earlier verdicts, where a listener has been called since."""
        keys = self._record.catch_up()
        for verdict in verdicts:
            self.counts[verdict.control] += 1
            for message in verdict.messages:
                if objection := self._objection(verdict, message):
                    self._convict(verdict, message.key, f"{objection}: {message}")
                elif verdict.control in ("drained", "settled", "why filtered_out"):
                    self._silences[message.key].append(verdict)
                    keys.add(message.key)
        for key in keys:
            now = self._record.now()
            for verdict in self._silences.pop(key, []):
                if self._record.who(key, f"begin {ENDS}", now, since=verdict.answered):
                    self._convict(verdict, key, "a listener had it afterwards")
                else:
                    self._silences[key].append(verdict)

    def report(self, kind: str, text: str) -> None:
        self.faults[kind] += 1
        print(f"{kind}: {text}", file=sys.stderr, flush=True)

    def _convict(self, verdict: Verdict, key: str, objection: str) -> None:
        lines = ", ".join(f"{it.moment} {it.what} {it.member}" for it in self._record.lines[key])
        text = f"{key} at {verdict.answered}, but {objection}\n    record: {lines}"
        self.report(f"false {verdict.control}", text)

    def _objection(self, verdict: Verdict, message: Message) -> str | None:
        def who(what: str, before: int = verdict.answered) -> list[str]:
            return self._record.who(message.key, what, before)

        group = message.group
        if group.broadcasts:
            is_finished = set(who(ENDS)) == set(group.members)
        else:
            is_finished = bool(who("success"))
        # A client that pulls asks for each retry. A broker gives up on one that pops.
        may_be_robbed = message.is_disturbed and group.pops
        is_given_up = len(who("failure")) > RETRIES or may_be_robbed
        is_transaction = message.intent not in ("plain", "delayed")

        match verdict.control.removeprefix("why "):
            case "consumed" | "committed" | "acknowledged" | "delivered" if not is_finished:
                return "no listener had finished it"
            case "dead_lettered" | "dead_letter" if not is_given_up:
                return "its listener had not failed it that often"
            case "retrying" if not (who("failure") or may_be_robbed):
                return "no listener had failed it"
            case "drained" | "settled" if message.may_be_dropped and who("failure"):
                return None
            case "drained" | "settled" if not (is_finished or is_given_up or group.disagrees):
                return "it was neither finished nor given up"
            case "published" if is_transaction and not who("commit"):
                return "its producer had not committed it"
            case "rolled_back" if not who("rollback"):
                return "its producer had not rolled it back"
            case "delayed" | "transaction_open" if who("begin", verdict.asked):
                return "a listener had had it"
            case "filtered_out" if who("begin") or not group.disagrees:
                return "its group's filter passes it"
            case "filtered_out so far" if who("begin", verdict.asked) or not group.disagrees:
                return "its group's filter passes it"
            case "redeliver" if len(who(ENDS)) < 2 * (len(group.tags) if group.broadcasts else 1):
                return "no listener had had it twice"
            case reason if reason in NEVER:
                return "that is not so"
        return None
