"""How quickly each server starts, and what it costs to leave running."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from report import Row
from servers import Bench, Running, load

IDLE_SECONDS = 5
MILLION = 1_000_000


def measure(bench: Bench) -> Iterator[Row]:
    with bench.rocketmq(proxy=False) as real:
        real_ms = real.launch_ms
        real_mib, real_wake_ups = _idle(real)
    with bench.rocketmq(proxy=True) as real:
        proxied_ms = real.launch_ms
        proxied_mib, _ = _idle(real)

    def launch_ms(data_dir: Callable[[], Path | None], runs: int = 21) -> float:
        def once() -> float:
            with bench.minimq(data_dir()) as mini:
                return mini.launch_ms

        return median(once() for _ in range(runs))

    in_memory_ms = launch_ms(lambda: None)
    yield Row("Launch, in memory", "ms", in_memory_ms, real_ms, 2500, plotted=True)
    yield Row("The same, beside RocketMQ with its proxy", "ms", in_memory_ms, proxied_ms, 200)
    yield Row("Launch, new data directory", "ms", launch_ms(bench.folder), real_ms, 300)

    data = bench.folder()
    with bench.minimq(data) as mini:
        load("send", mini.broker, "stored", 100)
    used_ms = launch_ms(lambda: data)
    yield Row("Launch, used data directory", "ms", used_ms, real_ms, 300, plotted=True)
    with bench.minimq(data) as mini:
        mib, wake_ups = _idle(mini)
        load("send", mini.broker, "stored", MILLION)
        per_message = (mini.resident_mib() - mib) * (1 << 20) / MILLION
    full_ms = launch_ms(lambda: data, runs=5)
    yield Row(
        "Launch, a million messages (RocketMQ: none)", "ms", full_ms, real_ms, 200, plotted=True
    )
    yield Row("Idle memory", "MiB", mib, real_mib, 70, plotted=True)
    yield Row("The same, beside RocketMQ with its proxy", "MiB", mib, proxied_mib, 30)
    with bench.minimq(None) as mini:
        yield Row("Idle wake-ups a second, in memory", "", _idle(mini)[1], real_wake_ups, at_most=0)
    yield Row("The same with a data directory (sled's)", "", wake_ups, real_wake_ups)
    yield Row("Memory per stored message", "bytes", per_message, at_most=100)
    yield Row("Binary", "MiB", bench.binary.stat().st_size / (1 << 20), at_most=13)

    library = load("library")
    yield Row("Library: start and drop", "ms", library["cycle_ms"], real_ms, 2000, plotted=True)
    yield Row("Library: 200 clusters (RocketMQ: one)", "MiB", library["many_mib"], real_mib, 1)
    yield Row("Library: reset 100 messages", "ms", library["reset_ms"], at_most=library["start_ms"])
    yield Row("After 1,000 cycles: more threads", "", library["leaked_threads"], at_most=0)
    yield Row("After 1,000 cycles: more files and ports", "", library["leaked_files"], at_most=0)
    yield Row("After 1,000 cycles: more memory", "KiB", library["grown_kib"])


def _idle(server: Running) -> tuple[float, float]:
    """Resident MiB and wake-ups a second, with no client connected."""
    time.sleep(IDLE_SECONDS)
    before = server.wake_ups()
    time.sleep(IDLE_SECONDS)
    return server.resident_mib(), max(server.wake_ups() - before, 0) / IDLE_SECONDS
