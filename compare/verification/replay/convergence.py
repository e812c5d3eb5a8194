"""How far an iteration inside the user's code was from its limit when it stopped."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from compare.verification.recording.catalogue import is_iterative
from compare.verification.recording.tape import Call, Node, Site, Tape

_LIBRARY_TOLERANCE = 1e-7  # what SciPy's iterative solvers leave, about


class Iteration(NamedTuple):
    site: Site
    last_step: float  # relative
    has_tolerance: bool  # it stops when a test says so, and not after a fixed count


def unfinished_iteration(tape: Tape) -> Iteration | None:
    """The loop that was least converged among those that converge.

    A gradient derived for the exact solution differs from that of the code as written by about its last step.
    """
    found = [Iteration(e.site, _LIBRARY_TOLERANCE, True) for e in tape.escapes if is_iterative(e.through)]
    has_exit = any(len(outcomes) == 2 for outcomes in tape.tests.values())
    turns: dict[Site, list[Node]] = defaultdict(list)
    for node in tape.nodes:
        if type(node.op) is Call and node.active:
            turns[node.site].append(node)
            if is_iterative(node.op.name):
                found.append(Iteration(node.site, _LIBRARY_TOLERANCE, True))
    for site, nodes in turns.items():
        if len(nodes) >= 4 and len({node.value.shape for node in nodes}) == 1:
            step = _last_step(np.array([node.value.ravel() for node in nodes]))
            found += [Iteration(site, step, has_exit)] if step else []
    return max(found, key=lambda iteration: iteration.last_step, default=None)


def _last_step(iterates: np.ndarray) -> float:
    """The last relative change of a sequence that settles on a limit other than zero; otherwise 0."""
    size = np.abs(iterates[-1]).max(initial=0)
    steps = np.abs(np.diff(iterates, axis=0)).max(axis=1, initial=0)
    settles = steps[-1] <= 1e-3 * steps.max() and steps[-1] <= 1e-4 * size and np.mean(np.diff(steps) < 0) >= 0.7
    return float(steps[-1] / size) if settles and size else 0.0
