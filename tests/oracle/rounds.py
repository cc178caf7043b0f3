"""Plays a round: sends, breaks and jumps, with waits and questions racing the listeners."""

import json
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from hosts import Host
from judge import Judge, Verdict
from plan import ALWAYS, SHIPPING, Lane, Message, Round
from record import Record

# A pop whose acknowledgement is lost comes back after a minute, and others may wait behind that.
LONG = "150s"
# For a wait that is not meant to hold.
BRIEF = "900ms"
REFUSED, TIMED_OUT = 409, 417


class Stage:
    def __init__(self, url: str, sender: Host, record: Record, is_released: bool) -> None:
        """With `is_released`, it uses only the controls that the first release has."""
        self._url, self._sender, self._record = url, sender, record
        self._is_released = is_released
        self._threads = ThreadPoolExecutor(64)
        self._tasks: list[Future[None]] = []
        self._verdicts: list[Verdict] = []
        self.judge = Judge(record)

    def call(self, path: str, body: object = None, method: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self._url}/api/{path}", data, method=method)
        with urllib.request.urlopen(request) as response:
            return json.loads(response.read() or "null")

    def play(self, plan: Round) -> None:
        is_over = threading.Event()
        messages = [message for lane in plan.lanes for message in lane.messages]
        list(self._threads.map(lambda lane: self._open(lane, is_over), plan.lanes))
        if plan.jump:
            self.call("clock/advance", {"by": plan.jump})
        for lane in plan.lanes:
            self._tempt(lane)
        # Timers that are not due do not count.
        self._settle(plan, [it for it in messages if it.intent != "delayed"])
        for message in (it for it in messages if it.intent == "delayed"):
            self._release(message)
            self._settle(plan, [it for it in messages if it.intent != "delayed"] + [message])
        is_over.set()
        while self._tasks:
            self._tasks.pop().result()
        self.call("faults", method="DELETE")
        self._settle(plan, messages)
        for message in messages:
            self._why(message)
        self.judge.hear(self._verdicts)
        self._verdicts.clear()

    def _open(self, lane: Lane, is_over: threading.Event) -> None:
        group = lane.group
        if lane.provocation == "redeliver" and not (self._is_released or group.disagrees):
            self._redeliver(Message(f"{lane.messages[0].key}-again", group, pause_millis=50))
        for fault in lane.faults:
            self.call("faults", fault)
        for message in lane.messages:
            self._sender.do("send", group.name, message.intent, message.body)
        decides = all(fault["on"] != "end_transaction" for fault in lane.faults)
        due = [it for it in lane.messages if it.intent in ("plain", "commit" if decides else "")]
        if lane.provocation == "rebalance" and not (self._is_released or group.pops):
            self._attempt(f"groups/{group.name}/rebalance", {}, must_hold=not group.broadcasts)
        # Another wait's jump may release more of them, but none of these.
        self._start(self._wait, {"for": "drained", "group": group.name}, due)
        for message in lane.messages:
            self._watch(message)
        self._start(self._keep_asking, lane, is_over)

    def _redeliver(self, message: Message) -> None:
        self._sender.do("send", message.group.name, message.intent, message.body)
        request = {"group": message.group.name, "key": message.key, "timeout": LONG}
        self._rule("redeliver", [message], "redeliver", request, must_hold=True)

    def _watch(self, message: Message) -> None:
        about = {"topic": message.group.name, "key": message.key}
        if message.intent != "plain" and not self._is_released:
            outcome = "rolled_back" if message.rolls_back else "published"
            self._start(self._wait, {**about, "for": outcome}, [message])
        if message.rolls_back:
            return
        outcome = "dead_lettered" if message.failures == ALWAYS else "consumed"
        may_be_robbed = message.is_disturbed and message.group.pops
        is_certain = not (message.group.disagrees or may_be_robbed or message.may_be_dropped)
        wait = {**about, "for": outcome, "group": message.group.name}
        self._start(self._wait, wait if is_certain else {**wait, "timeout": BRIEF}, [message])

    def _tempt(self, lane: Lane) -> None:
        """Skips time in search of a dead letter, which a healthy consumer must never get."""
        healthy = [one for one in lane.messages if one.failures == 0 and one.intent == "plain"]
        if healthy:
            message = max(healthy, key=lambda candidate: candidate.pause_millis)
            wait = {"for": "dead_lettered", "group": lane.group.name, "key": message.key}
            self._wait({**wait, "timeout": BRIEF}, [message], skips=True)

    def _release(self, message: Message) -> None:
        if self._is_released:
            self.call("clock/advance", {"by": "1h"})
        else:
            wait = {"for": "published", "topic": message.group.name, "key": message.key}
            self._wait(wait, [message], skips=True)

    def _settle(self, plan: Round, messages: list[Message]) -> None:
        messages = [it for it in messages if not it.rolls_back]
        if self._is_released:
            self.call("clock/advance", {"by": "1m"})
            for group in [lane.group for lane in plan.lanes] + [SHIPPING]:
                self._wait({"for": "drained", "group": group.name}, [], skips=True)
            return
        # Of the others, nobody can say whether a shipment was sent.
        shipped = [it for it in messages if it.shipment_pause is not None and it.failures != ALWAYS]
        shipped = [it for it in shipped if not (it.group.disagrees or it.is_disturbed)]
        self._wait({"for": "settled"}, messages + [it.shipment for it in shipped], skips=True)

    def _keep_asking(self, lane: Lane, is_over: threading.Event) -> None:
        for message in lane.messages:
            self._why(message)
            is_over.wait(lane.dice.choice([0.005, 0.05, 0.15]))

    def _why(self, message: Message) -> None:
        asked = self._record.now()
        answer = self.call(f"why?key={message.key}&group={message.group.name}")
        verdict = answer["missing"] or answer["messages"][0]["verdicts"][0]
        control = f"why {verdict['reason']}"
        if control == "why filtered_out" and verdict["outlook"] != "stuck":
            control += " so far"
        self._verdicts.append(Verdict(control, [message], asked, self._record.now()))

    def _wait(self, wait: dict[str, str], messages: list[Message], skips: bool = False) -> None:
        request = {"timeout": LONG, **wait}
        path, body = ("clock/advance", {"until": request}) if skips else ("wait", request)
        self._rule(wait["for"], messages, path, body, must_hold="timeout" not in wait)

    def _rule(
        self, control: str, messages: list[Message], path: str, body: object, must_hold: bool
    ) -> None:
        asked = self._record.now()
        if self._attempt(path, body, must_hold):
            self._verdicts.append(Verdict(control, messages, asked, self._record.now()))

    def _attempt(self, path: str, body: object, must_hold: bool) -> bool:
        try:
            self.call(path, body)
        except urllib.error.HTTPError as error:
            if must_hold or error.code not in (REFUSED, TIMED_OUT):
                self.judge.report("stall", f"{path} {body}: {json.load(error)['error']}")
            return False
        return True

    def _start(self, task: Callable[..., None], *arguments: object) -> None:
        self._tasks.append(self._threads.submit(task, *arguments))
