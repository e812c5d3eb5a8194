"""`gradtwin bench`."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax_impl
from compare.bench.gradient import SIZES, time_gradient
from compare.bench.machine import describe_machine
from compare.bench.problem import describe, random_problem
from compare.bench.timing import Timing, fastest, speedup
from compare.bench.verification import time_verification
from compare.cli.output import Result, Screen, duration
from compare.verification.errors import BadInput
from jax_impl.devices import find_device

_TRAINING = ("epoch", "fit", "tables", "convnet", "sweep")
MAX_NUMBERS = 2 * 10**8  # weights plus activations; every contender holds its own copies


def run(
    screen: Screen,
    workload: str,
    layers: str | None,
    rows: int | None,
    precision: str,
    device: str | None,
    rounds: int,
    data: Path | None,
) -> Result:
    if workload not in ("gradient", "verify", *_TRAINING):
        raise BadInput(f"--workload is {workload}; choose gradient, verify, {', '.join(_TRAINING)}.")
    if workload in _TRAINING:
        if layers or rows or precision != "float32":
            raise BadInput("--layers, --rows and --precision are for the gradient and verify workloads.")
        return _training(screen, workload, chosen_devices(device), rounds, data)
    if precision not in ("float32", "float64"):
        raise BadInput(f"--precision is {precision}; choose float32 or float64.")
    devices, machine = chosen_devices(device), describe_machine()
    defaults = SIZES if workload == "gradient" else SIZES[1:2]
    sizes = [(_parsed(layers), rows or 200)] if layers else [(shape, rows or m) for shape, m in defaults]
    for shape, m in sizes:
        numbers = m * sum(shape) + sum(a * b for a, b in pairwise(shape))
        if numbers > MAX_NUMBERS:
            raise BadInput(f"{describe(shape)} on {m} rows holds {numbers:,} numbers; the limit is {MAX_NUMBERS:,}.")
    if workload == "verify":
        return _verification(screen, *sizes[0], machine)
    screen.say(f"One cost and gradient, {precision}, on {machine['cores']} cores" + _and_gpu(machine, devices))
    workloads, status = [], 0
    for shape, m in sizes:
        timings = time_gradient(random_problem(shape, m, precision), devices, rounds, with_peers=True)
        screen.say("", f"{describe(shape)}, m = {m}", bold=True)
        show_timings(screen, timings, fastest(timings, "peer", "cpu") or fastest(timings, "peer", devices[0]))
        workloads.append({"layers": list(shape), "rows": m, "timings": timings_as_data(timings)})
        status = status or int(any(timing.status == "wrong" for timing in timings))
    screen.say("", f"Medians of {rounds} interleaved rounds. Speed is relative to the fastest peer on the CPU.")
    return Result({"machine": machine, "precision": precision, "workloads": workloads}, status)


def _training(screen: Screen, workload: str, devices: list[str], rounds: int, folder: Path | None) -> Result:
    from compare.bench import fashion, training

    run: Any = {
        "epoch": training.epochs,
        "fit": training.fits,
        "convnet": training.convnet,
        "sweep": training.sweeps,
    }.get(workload)
    comparisons = (
        run(fashion.load_fashion(folder or fashion.DEBIAN_FOLDER), devices, rounds) if run else training.tables(devices)
    )
    workloads, status = [], 0
    for title, timings in comparisons:
        screen.say(title, bold=True)
        show_timings(screen, timings, fastest(timings, "peer", devices[-1]) or fastest(timings, "peer", "cpu"))
        screen.say("")
        workloads.append({"title": title, "timings": timings_as_data(timings)})
        status = status or int(any(timing.status == "wrong" for timing in timings))
    screen.say("Speed is relative to the fastest peer.")
    return Result({"machine": describe_machine(), "workloads": workloads}, status)


def _verification(screen: Screen, shape: tuple[int, ...], m: int, machine: dict[str, Any]) -> Result:
    screen.say(f"Checking every entry of the gradient of {describe(shape)}, m = {m}, in float64, once each", bold=True)
    timings = time_verification(random_problem(shape, m))
    show_timings(screen, timings, timings[-1])
    workloads = [{"layers": list(shape), "rows": m, "timings": timings_as_data(timings)}]
    status = int(any(timing.status == "wrong" for timing in timings))
    return Result({"machine": machine, "precision": "float64", "workloads": workloads}, status)


def chosen_devices(device: str | None) -> list[str]:
    if device is None:
        return jax_impl.available_devices()
    if device not in ("cpu", "gpu"):
        raise BadInput(f"--device is {device}; choose cpu or gpu.")
    try:
        find_device(device)
    except ValueError as error:
        raise BadInput(f"--{error}") from None
    return [device]


def show_timings(screen: Screen, timings: Sequence[Timing], baseline: Timing | None) -> None:
    rows = [["", "device", "per call", "speed", "compilation", ""]]
    for timing in timings:
        if timing.samples:
            speed = f"{speedup(timing, baseline):.2f}x" if baseline and baseline.samples else "-"
            compiling = "-" if timing.compile_seconds is None else duration(timing.compile_seconds)
            rows.append([timing.name, timing.device, duration(timing.seconds), speed, compiling, timing.detail])
    screen.table(rows, left=2)
    screen.say(*[f"  {t.name} ({t.device}): {t.status}: {t.detail}" for t in timings if not t.samples])


def timings_as_data(timings: Sequence[Timing]) -> list[dict[str, Any]]:
    return [{**asdict(timing), "seconds": timing.seconds if timing.samples else None} for timing in timings]


def _and_gpu(machine: dict[str, Any], devices: list[str]) -> str:
    return f" and {machine['gpu']}" if "gpu" in devices else ""


def _parsed(layers: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*([-,x] ?[1-9]\d*)+", layers):
        raise BadInput(f"--layers is {layers}; list the inputs, hidden units and outputs, such as 400-25-10.")
    return tuple(map(int, re.findall(r"\d+", layers)))
