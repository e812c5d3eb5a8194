"""From a problem to centres and coefficients: all rows if they are few, and otherwise centres added while they help."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize

from manual_bp.estimators.kernel.solver import HELD_BYTES, Basis, Problem, one_hot_columns
from manual_bp.kernel_machine import LOSSES
from manual_bp.lbfgs import Solution, preconditioned_lbfgs
from manual_bp.outputs import MARGINS, OUTPUTS

EXACT_UP_TO = 3000  # rows
_FIRST_CENTRES, _GROWTH = 400, 4
_CEILING = 4000, 10_000  # of the centres: what memory holds, within these bounds
_ROUGH = 5e-3  # the tolerance of a fit that only guides the next one


class Fitted(NamedTuple):
    centres: np.ndarray  # row numbers
    solution: Solution
    sharpness: float  # probabilities are the softmax or sigmoid of this times z


class _Trial(NamedTuple):
    """Outputs for rows that a fit did not see."""

    z: np.ndarray
    rows: np.ndarray


def fit_exactly(problem: Problem, weights: np.ndarray, tol: float, limit: int) -> Fitted:
    centres, rng = np.arange(len(weights)), np.random.default_rng(0)
    basis, trials = Basis(problem, centres), []
    if problem.loss in MARGINS and len(centres) >= 20:
        # As many of five folds as it takes to see 200 rows held out.
        for rows in np.array_split(rng.permutation(len(centres)), 5)[: -(-1000 // len(centres))]:
            rest = _without(weights, rows)
            trials.append(_Trial(basis.outputs(_from_zero(basis, len(centres), rest, 1e-3, 40).x)[:, rows], rows))
    return Fitted(centres, _from_zero(basis, len(centres), weights, tol, limit), _sharpness(problem, weights, trials))


def fit_in_stages(
    problem: Problem, weights: np.ndarray, wanted: int | None, tol: float, limit: int, rng: np.random.Generator
) -> Fitted:
    """Each stage adds centres where the last one fitted worst. Without `wanted`, held-out rows say when to stop."""
    held = rng.permutation(len(weights))[: min(len(weights) // 8, 5000)]
    rest = _without(weights, held)
    centres = _drawn(rest, min(_FIRST_CENTRES, max(1, wanted // 2) if wanted else _FIRST_CENTRES), rng)
    basis = Basis(problem, centres)
    solution, earlier = _from_zero(basis, len(centres), rest, _ROUGH, limit), None
    while True:
        z = basis.outputs(solution.x)
        trial, (misses, curvature) = _Trial(z[:, held], held), _state(problem, z, rest)
        ceiling = wanted or _ceiling(problem, misses)
        if not wanted and (
            ceiling <= 1.5 * len(centres) or (earlier and not _is_better(problem, weights, trial, earlier))
        ):
            break
        count = len(centres) * _GROWTH
        is_last = 2 * count > ceiling
        chances = (weights if is_last else rest) * (misses + 1e-6 * misses.mean() + 1e-30)
        chances[centres] = 0
        centres = np.append(centres, _drawn(chances, (ceiling if is_last else count) - len(centres), rng))
        solution = solution._replace(x=np.pad(solution.x, ((0, 0), (0, len(centres) + 1 - solution.x.shape[1]))))
        del basis  # its kernel matrix must be gone before the next one is made
        basis, earlier = Basis(problem, centres), trial
        if is_last:
            break
        solution = _solve(basis, rest, solution.x, curvature, _ROUGH, limit)
    return Fitted(
        centres, _solve(basis, weights, solution.x, curvature, tol, limit), _sharpness(problem, weights, [trial])
    )


def _solve(
    basis: Basis, weights: np.ndarray, start: np.ndarray, curvature: np.ndarray, tol: float, limit: int
) -> Solution:
    cost_and_grad = partial(basis.cost_and_grad, weights=weights)
    return preconditioned_lbfgs(cost_and_grad, basis.preconditioner(curvature), start, tol, limit)


def _from_zero(basis: Basis, centres: int, weights: np.ndarray, tol: float, limit: int) -> Solution:
    """The curvature falls steeply over the first steps, so the preconditioner is made again after them."""
    coefs, z = np.zeros((basis.problem.outputs, 1 + centres)), np.zeros((basis.problem.outputs, len(weights)), "f")
    first = _solve(basis, weights, coefs, _state(basis.problem, z, weights)[1], tol, min(10, limit))
    if first.converged:
        return first
    curvature = _state(basis.problem, basis.outputs(first.x), weights)[1]
    second = _solve(basis, weights, first.x, curvature, tol, limit - first.iterations)
    return second._replace(iterations=first.iterations + second.iterations)


def _state(problem: Problem, z: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each row is from being fitted, squared; and per output, the weight of the rows that are in play."""
    Y = one_hot_columns(problem.targets, problem.outputs, z.dtype)
    if problem.loss in MARGINS:
        misses = np.maximum(1 - (2 * Y - 1) * z, 0)
        in_play = (misses > 0) | (problem.loss == "squared")
    else:
        h = LOSSES[problem.loss].probabilities(z.copy())
        misses, in_play = h - Y, h * (1 - h)
    curvature = np.array([line @ weights for line in in_play])
    return np.square(misses).sum(axis=0, dtype=np.float64), curvature + 0.1 * curvature.mean() + 1e-3


def _ceiling(problem: Problem, misses: np.ndarray) -> int:
    """A third of the rows that are not yet fitted is about as good as all of them."""
    m = len(misses)
    affordable = np.clip(HELD_BYTES // (m * problem.X.dtype.itemsize), *_CEILING)
    return int(min(affordable, max(np.count_nonzero(misses > 1e-4) // 3, _FIRST_CENTRES * _GROWTH)))


def _is_better(problem: Problem, weights: np.ndarray, trial: _Trial, earlier: _Trial) -> bool:
    """Whether the last stage lowered the held-out loss enough for one four times its size to be worth trying."""
    new, old = (_held_out_loss(problem, weights, [t], _sharpness(problem, weights, [t])) for t in (trial, earlier))
    return new < 0.985 * old


def _held_out_loss(problem: Problem, weights: np.ndarray, trials: list[_Trial], sharpness: float) -> float:
    z, rows = np.hstack([trial.z for trial in trials]), np.concatenate([trial.rows for trial in trials])
    Y, output = one_hot_columns(problem.targets[rows], len(z), z.dtype), "softmax" if len(z) > 1 else "one_vs_all"
    return float(OUTPUTS[output].loss(sharpness * z, Y, weights[rows])[0])


def _sharpness(problem: Problem, weights: np.ndarray, trials: list[_Trial]) -> float:
    """The factor that makes margins into log-odds. One number keeps their order, so probabilities agree with labels."""
    usual = 3.0  # few rows say little, so it is drawn towards this
    if problem.loss not in MARGINS or not trials:
        return usual if problem.loss in MARGINS else 1.0

    def cost(log: float) -> float:
        return _held_out_loss(problem, weights, trials, float(usual * np.exp(log))) + log**2

    return float(usual * np.exp(optimize.minimize_scalar(cost, bounds=(-2, 3), options={"xatol": 1e-3}).x))


def _without(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    rest = weights.copy()
    rest[rows] = 0
    return rest


def _drawn(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Without replacement."""
    return np.argsort(-chances / rng.exponential(size=len(chances)))[:count]
