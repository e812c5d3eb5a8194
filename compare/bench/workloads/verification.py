"""Checking every entry of a gradient: by `verify`, and by central differences."""

from collections.abc import Iterator
from functools import partial

import manual_bp
from compare.bench.contest import Case, Check, Contender, Trial
from compare.bench.problem import Problem, describe, random_problem
from compare.bench.results import Heading
from compare.bench.settings import Settings, gradient_flops
from compare.bench.workloads.gradient import sizes

SIZES = [((20, 10, 3), 100), ((64, 32, 10), 300), ((400, 25, 10), 5000)]
ROWS = (500,)
_VERIFY, _DIFFERENCES = "compare.verify", "central differences"


def cases(settings: Settings) -> Iterator[Case]:
    contenders = [
        Contender(_VERIFY, "ours", "cpu", _by_autodiff),
        Contender(_DIFFERENCES, "peer", "cpu", _by_differences),
        Contender("one gradient", "bound", "cpu", _one_gradient),
    ]
    contenders = contenders[:2] if settings.quick else contenders
    for layers, m in sizes(settings, SIZES[1:2] if settings.quick else SIZES, ROWS):
        problem = random_problem(layers, m)
        entries = sum(theta.size for theta in problem.thetas)
        title = f"Checking all {entries:,} entries of the gradient of {describe(layers)}, m = {m:,}"
        size, pairs = gradient_flops(layers, m), ((_VERIFY, _DIFFERENCES),)
        heading = Heading(title, "check", True, "float64", "Checking a gradient", "flops", size, pairs=pairs)
        yield Case(heading, problem, contenders, lambda agrees: Check("" if agrees else "it rejects a right gradient"))


def _by_autodiff(problem: Problem) -> Trial:
    from compare.verification.api import verify

    return Trial(partial(verify, manual_bp.cost_and_grad, *problem), bool)


def _by_differences(problem: Problem) -> Trial:
    return Trial(partial(manual_bp.check_gradient, *problem), lambda errors: max(errors) < 1e-6)


def _one_gradient(problem: Problem) -> Trial:
    return Trial(partial(manual_bp.cost_and_grad, *problem), lambda _: None)
