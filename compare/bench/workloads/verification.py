"""Checking every entry of a gradient: by `verify`, and by central differences."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import manual_bp
from compare.bench.contest import Case, Check, Contender, Trial
from compare.bench.problem import Problem, describe, random_problem
from compare.bench.results import Heading
from compare.bench.settings import Settings, gradient_flops
from compare.bench.workloads.gradient import sizes

SIZES = [((20, 10, 3), 100), ((64, 32, 10), 300), ((400, 25, 10), 5000)]
ROWS = (500,)


def cases(settings: Settings) -> Iterator[Case]:
    contenders = [
        Contender("compare.verify", "ours", "cpu", _by_autodiff),
        Contender("central differences", "peer", "cpu", _by_differences),
        Contender("one gradient", "bound", "cpu", _one_gradient),
    ]
    contenders = contenders[:2] if settings.quick else contenders
    for layers, m in sizes(settings, SIZES[1:2] if settings.quick else SIZES, ROWS):
        problem = random_problem(layers, m)
        entries = sum(theta.size for theta in problem.thetas)
        network = f"{describe(layers)}, m = {m:,}"
        heading = Heading(f"Checking all {entries:,} entries of the gradient of {network}", "check", True, "float64")
        heading = replace(heading, series="Checking a gradient", axis="flops", size=gradient_flops(layers, m))
        heading = replace(heading, size_name=network)
        yield Case(heading, problem, contenders, lambda agrees: Check("" if agrees else "it rejects a right gradient"))


def _by_autodiff(problem: Problem) -> Trial:
    from compare.verification.api import verify

    return Trial(partial(verify, manual_bp.cost_and_grad, *problem), bool)


def _by_differences(problem: Problem) -> Trial:
    return Trial(partial(manual_bp.check_gradient, *problem), lambda errors: max(errors) < 1e-6)


def _one_gradient(problem: Problem) -> Trial:
    return Trial(partial(manual_bp.cost_and_grad, *problem), lambda _: None)
