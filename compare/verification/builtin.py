"""The project's own derivations, checked by the same engine as anyone's."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import manual_bp
from compare.bench.problem import describe, random_problem
from compare.verification.api import verify
from compare.verification.report import Report
from manual_bp.activations import ACTIVATIONS
from manual_bp.outputs import OUTPUTS

# Unequal sizes, so that a missing transpose cannot pass; then no hidden layer, one example, and depth.
SHAPES = [((5, 7, 3), 11), ((4, 3), 6), ((3, 5, 2), 1), ((6, 5, 4, 7, 2), 9)]


class Case(NamedTuple):
    derivation: str
    shape: str
    report: Report


def builtin_cases() -> Iterator[Case]:
    for activation, output in product(ACTIVATIONS, OUTPUTS):
        function = partial(manual_bp.cost_and_grad, activation=activation, output=output)
        for sizes, rows in SHAPES + ([((4, 3, 1), 8)] if output == "one_vs_all" else []):
            report = verify(function, *random_problem(sizes, rows))
            yield Case(f"{activation} units, {output} output", f"{describe(sizes)}, m = {rows}", report)
