"""Fair timing of several contenders on one job."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

# BLAS and OpenMP threads spin for a while after their last job, and would take a core from the next contender.
SETTLE_SECONDS = 0.06


@dataclass(frozen=True)
class Contender:
    name: str
    role: str  # "ours", "peer", or "limit" for a bound that computes no gradient
    device: str
    call: Callable[[], Any]  # returns once the device has finished
    read: Callable[[Any], Any] = lambda result: result  # what `call` returned, in the form that the check expects
    compiles: bool = False


@dataclass
class Timing:
    name: str
    role: str
    device: str
    status: str = "ok"  # or "wrong", "failed", "missing"
    detail: str = ""
    compile_seconds: float | None = None
    samples: list[float] = field(default_factory=list)  # seconds per call, one per round

    @property
    def seconds(self) -> float:
        return median(self.samples)


def measure(
    contenders: Sequence[Contender], check: Callable[[Any], str], rounds: int, seconds_per_round: float = 0.04
) -> list[Timing]:
    """Check each contender's result, then time the right ones in turns, so that drift hits all alike.

    `check` returns what is wrong with a result, or an empty string.
    """
    timings = [_first_call(contender, check) for contender in contenders]
    running = [
        (contender, timing) for contender, timing in zip(contenders, timings, strict=True) if timing.status == "ok"
    ]
    for _ in range(rounds):
        for contender, timing in running:
            timing.samples.append(_one_round(contender.call, seconds_per_round))
    for _, timing in running:
        if timing.compile_seconds is not None and timing.samples:
            timing.compile_seconds = max(0.0, timing.compile_seconds - timing.seconds)
    return timings


def speedup(timing: Timing, baseline: Timing) -> float:
    """How many times faster `timing` is: the median of the ratios within each round."""
    return median(theirs / ours for ours, theirs in zip(timing.samples, baseline.samples, strict=True))


def fastest(timings: Sequence[Timing], role: str, device: str) -> Timing | None:
    timed = [timing for timing in timings if timing.samples and (timing.role, timing.device) == (role, device)]
    return min(timed, key=lambda timing: timing.seconds, default=None)


def _first_call(contender: Contender, check: Callable[[Any], str]) -> Timing:
    timing = Timing(contender.name, contender.role, contender.device)
    start = time.perf_counter()
    try:
        result = contender.call()
    except Exception as error:  # one contender running out of memory must not end the others' run
        timing.status, timing.detail = "failed", f"{type(error).__name__}: {error}".splitlines()[0]
        return timing
    elapsed = time.perf_counter() - start
    timing.detail = "" if contender.role == "limit" else check(contender.read(result))
    if timing.detail:
        timing.status = "wrong"
    elif contender.compiles:
        timing.compile_seconds = elapsed
    return timing


def _one_round(call: Callable[[], Any], seconds: float) -> float:
    time.sleep(SETTLE_SECONDS)
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times[1:])  # the first call wakes the threads
