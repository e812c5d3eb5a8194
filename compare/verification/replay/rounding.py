"""How far rounding alone can move each entry of the two gradients.

The tape is replayed with every result disturbed in its last few bits. That follows cancellation, saturation and
ill-conditioning through the user's own formulas, entry by entry, with the branches held as they were taken.
"""

from functools import partial
from typing import Any

import numpy as np

from compare.verification.recording.tape import FLOAT64_EPS, Call, Move, Node, ancestors
from compare.verification.replay.sweep import Autodiff, Values, replay, value_of, widened

_TRIALS = 3
_DISTURBANCE = 16  # in units of the machine epsilon; much less would itself be rounded away
_MARGIN = 6
_SUMS = ("sum", "mean", "matmul", "dot", "einsum")
_SATURATING = ("tanh", "expit", "logistic", "softmax", "expm1", "sinc")
_SPECIAL = ("scipy.special", "scipy.stats")  # accurate to some hundred units in the last place, not to one
_SPECIAL_DISTURBANCE = 8


def rounding_error(autodiff: Autodiff) -> np.ndarray:
    """A generous bound per entry of the flat gradient; infinite where rounding decides whether it is a number."""
    tape = autodiff.tape
    assert tape.gradient is not None
    nodes = ancestors([autodiff.cost, tape.gradient])
    constants = {parent for node in nodes for parent in node.parents if parent.index < 0}
    given = value_of(tape.gradient, replay(nodes, {}, keep=[]) if autodiff.values else {})
    truth = autodiff.truth
    worst = np.zeros(len(truth))
    for trial in range(_TRIALS):
        size = _DISTURBANCE * tape.eps
        start = {constant: _disturbed_constant(constant.value, size, trial) for constant in constants}
        values = replay(nodes, start, partial(_disturbed_result, size, trial), keep=autodiff.forward)
        shaken = autodiff.gradient(values, partial(_disturbed_cotangent, trial))
        # A NaN in the user's own gradient is a finding, not rounding.
        moved = np.where(np.isfinite(given), np.abs(value_of(tape.gradient, values) - given), 0)
        worst = np.maximum(worst, np.nan_to_num(moved + np.abs(shaken - truth), nan=np.inf))
        del values  # before the next trial makes its own
    return _MARGIN * worst


def _disturbed_result(size: float, trial: int, node: Node, value: Any) -> Any:
    if type(node.op) is Move:
        return value
    if type(node.op) is Call and node.op.name.endswith(_SUMS):  # a long sum rounds once per term
        terms = max(np.size(parent.value) for parent in node.parents) / max(value.size, 1)
        size *= max(1.0, terms**0.5 / _DISTURBANCE)
    if type(node.op) is Call and node.op.name.startswith(_SPECIAL):
        size = max(size, _SPECIAL_DISTURBANCE * _DISTURBANCE * FLOAT64_EPS)
    return disturbed(value, size, (trial, *[place[1:] for place in node.site]))


def _disturbed_cotangent(trial: int, node: Node, position: int, cotangent: Any, adjoint: Any) -> Any:
    if type(node.op) is not Call:
        return cotangent
    size, salt, operand = _DISTURBANCE * FLOAT64_EPS, (trial, node.index, position), node.parents[position].value
    if node.op.name.startswith(_SPECIAL):
        size *= _SPECIAL_DISTURBANCE
    cotangent = disturbed(cotangent, size, salt)
    if operand.shape == node.value.shape and node.op.name.endswith(_SATURATING):
        # Autodiff takes these slopes from the value, as in 1 − tanh², so they share its absolute rounding.
        blur = adjoint * node.value
        cotangent = cotangent + (disturbed(blur, size, salt) - blur)
    return cotangent


def _disturbed_constant(value: Any, size: float, trial: int) -> Any:
    value = widened(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fc" or value.size > 100_000:
        return value  # disturbing the other operand of a large product has the same effect
    return np.where(value == np.round(value), value, disturbed(value, size, (trial,)))


def disturbed(value: Any, size: float, salt: tuple[Any, ...]) -> Any:
    """Like real rounding, the disturbance is a function of the value: ties, symmetry and exact zeros survive it."""
    value = np.asarray(value)
    if value.dtype.kind == "c":
        return np.asarray(disturbed(value.real, size, salt) + 1j * disturbed(value.imag, size, salt))
    bits = np.abs(value, dtype=np.float64).ravel().view(np.int64)
    bits ^= hash(salt)
    for multiplier in (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D):
        bits ^= bits >> 31
        bits *= multiplier
    factor = bits.reshape(value.shape) * (size * 2.0**-63)
    factor += 1
    factor *= value
    return np.asarray(factor)


def without_guards(autodiff: Autodiff) -> tuple[list[Node], np.ndarray] | None:
    """The additions of a tiny constant, as in log(p + 1e-12), and the gradients' difference without them."""
    tape = autodiff.tape
    assert tape.gradient is not None
    nodes = ancestors([autodiff.cost, tape.gradient])
    sums = [node for node in nodes if type(node.op) is Call and node.op.name in ("numpy.add", "numpy.subtract")]
    guards = {parent: node for node in sums for parent in node.parents if _is_guard(parent)}
    if not guards:
        return None
    values: Values = replay(nodes, {guard: guard.value * 1e-30 for guard in guards})  # still keeps 0 / 0 away
    return list(guards.values()), value_of(tape.gradient, values) - autodiff.gradient(values)


def _is_guard(node: Node) -> bool:
    return node.index < 0 and np.ndim(node.value) == 0 and 0 < abs(node.value) <= 1.2e-7
