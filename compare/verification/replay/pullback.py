"""The derivative of one recorded call: from the cotangent of its result to those of its arguments."""

import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from compare.verification.recording.tape import Call, Node, Slot, flatten
from compare.verification.replay.primitives import Program
from compare.verification.replay.rules import rule_for

MAX_PROBED_ENTRIES = 3000
MAX_JACOBIAN_ENTRIES = 10**7

_NO_RULE = object()
_programs: dict[Any, tuple[Program, Program]] = {}


class NoDerivative(Exception):
    def __init__(self, node: Node) -> None:
        self.node = node


class Pullback(NamedTuple):
    apply: Callable[[Any, Sequence[Any]], list[Any]]  # cotangent, operands -> one cotangent per active parent
    exact: bool


def pullback_of(node: Node, operands: Sequence[Any]) -> Pullback:
    call = node.op
    assert isinstance(call, Call)
    if call.name == "sparse.matmul" and not call.is_nested:
        return Pullback(_through_sparse(call), True)
    if by_identity := _by_identity(node, call):
        return Pullback(by_identity, True)
    # JAX wants some constants as plain values (a sort order, a bin count); tracing them would let one program serve
    # every turn of a loop, so that is tried first.
    for counterpart, trace_constants in ((form, flag) for form in in_jax(call) for flag in (True, False)):
        try:
            return Pullback(_by_jax(node, counterpart, operands, trace_constants), True)
        except Exception:  # JAX lacks this option or this derivative, or means something else by the name
            continue
    try:
        return _by_probing(node, call, operands)
    except Exception:
        raise NoDerivative(node) from None


def evaluate(node: Node, operands: Sequence[Any]) -> np.ndarray:
    """The real function on other operands."""
    call = node.op
    assert isinstance(call, Call)
    return np.asarray(call.apply(call.function, operands)).reshape(node.value.shape)


def is_elementary(call: Call) -> bool:
    """A NumPy ufunc without options, which JAX mirrors exactly."""
    return not call.kwargs and isinstance(getattr(np, call.name.removeprefix("numpy."), None), np.ufunc)


def in_jax(call: Call) -> Iterator[Call]:
    """The call with JAX's functions in it; and again with its options by name, as JAX often insists."""
    rule = call.function if call.function in (getattr, operator.call) else call.rule or rule_for(call.name)
    args = tuple(next(in_jax(arg), _NO_RULE) if type(arg) is Call else arg for arg in call.args)
    if rule is None or any(arg is _NO_RULE for arg in args):
        return
    yield call._replace(function=rule, args=args)
    with suppress(TypeError, ValueError):  # compiled functions may have no signature
        names = list(inspect.signature(call.function).parameters)[1 : len(args)]
        if names:
            yield call._replace(
                function=rule, args=args[:1], kwargs=dict(zip(names, args[1:], strict=True)) | call.kwargs
            )


def _by_identity(node: Node, call: Call) -> Callable[..., Any] | None:
    if not call.name.startswith("scipy.special.") or call.kwargs:
        return None
    from compare.verification.replay.slopes import SLOPES

    slope, active = SLOPES.get(call.name.rpartition(".")[2]), [i for i, p in enumerate(node.parents) if p.active]
    if not slope or slope.__code__.co_argcount != len(call.args) + 1 or [call.args[-1]] != [Slot(i) for i in active]:
        return None
    if node.parents[-1].value.shape != node.value.shape:
        return None
    return lambda cotangent, operands: [cotangent * call.apply(partial(slope, f=evaluate(node, operands)), operands)]


def _by_jax(node: Node, call: Call, operands: Sequence[Any], trace_constants: bool) -> Callable[..., Any]:
    active = [i for i, parent in enumerate(node.parents) if parent.active]
    elementary = is_elementary(call)
    traced = [
        i
        for i, parent in enumerate(node.parents)
        if parent.active or (trace_constants and (elementary or isinstance(parent.value, np.ndarray)))
    ]
    fixed = {i: operand for i, operand in enumerate(operands) if i not in traced}
    shape, dtype = node.value.shape, np.result_type(node.value.dtype, np.float64)

    def forward(*values: Any) -> list[Any]:
        known = fixed | dict(zip(traced, values, strict=True))
        result = call.apply(call.function, [known[i] for i in range(len(known))])
        return [jnp.reshape(result, shape).astype(dtype)]

    def backward(cotangent: Any, *values: Any) -> Any:
        def of_active(*moving: Any) -> Any:
            known = dict(zip(traced, values, strict=True)) | dict(zip(active, moving, strict=True))
            return forward(*known.values())[0]

        return jax.vjp(of_active, *[values[traced.index(i)] for i in active])[1](cotangent)

    values = [np.asarray(operands[i]) for i in traced]
    key = _signature(call, values, active, fixed, shape)
    if key in _programs:
        value_of, cotangents_of = _programs[key]
    else:
        cotangents_of = Program(backward, [np.zeros(shape, dtype), *values])
        value_of = cotangents_of if elementary else Program(forward, values)
        if key is not None and len(_programs) < 5000:
            _programs[key] = value_of, cotangents_of
    signs = None if elementary or call.rule else _signs(call, evaluate(node, operands), value_of(values)[0])

    def apply(cotangent: Any, operands: Sequence[Any]) -> list[Any]:
        inputs = [cotangent if signs is None else cotangent * signs, *[np.asarray(operands[i]) for i in traced]]
        results = cotangents_of(inputs)
        totals = [result.sum() for result in results]
        return results if all(total == total for total in totals) else cotangents_of(inputs, zero_wins=True)

    return apply


def _signature(call: Call, values: list[Any], active: list[int], fixed: dict[int, Any], shape: Any) -> Any:
    settings = [*flatten((call.args, call.kwargs)), *fixed.values()]
    if call.is_nested or any(isinstance(item, np.ndarray) for item in settings):
        return None
    # The repr keeps the nesting, and tells 1 from 1.0 and True.
    return (
        call.name,
        repr((call.args, call.kwargs, call.output, active, fixed, shape)),
        *[(value.shape, value.dtype) for value in values],
    )


def _signs(call: Call, expected: np.ndarray, got: np.ndarray) -> np.ndarray | None:
    """Check JAX's value. Eigenvectors and QR factors may come with other signs, which the cotangent then needs too."""
    finite = np.isfinite(expected)
    # A solve may differ by its conditioning. A special function that differs is a rougher approximation in JAX.
    precision = 1e-11 if call.name.startswith(("scipy.special", "math")) else 1e-6
    tolerance = precision * np.abs(expected[finite]).max(initial=0)
    if np.all(np.abs(expected - got)[finite] <= tolerance):
        return None
    flipped = (expected * np.conj(got)).real < 0
    by_line = expected.ndim > 1 and any(np.all(flipped == flipped.any(axis, keepdims=True)) for axis in (-1, -2))
    if by_line and np.all(np.abs(expected - np.where(flipped, -got, got)) <= tolerance):
        return np.where(flipped, -1.0, 1.0)
    raise ValueError("JAX computes something else")


def _through_sparse(call: Call) -> Callable[..., Any]:
    left, right = call.args
    if type(left) is Slot:
        return lambda cotangent, operands: [(cotangent @ right.T).reshape(operands[0].shape)]
    return lambda cotangent, operands: [(left.T @ cotangent).reshape(operands[0].shape)]


def _by_probing(node: Node, call: Call, operands: Sequence[Any]) -> Pullback:
    """The Jacobian of a function that JAX lacks, column by column.

    That is exact where the function is affine in each argument, as filters, transforms and solves with a fixed matrix
    are. Otherwise it is a difference quotient, good enough to explain a disagreement but not to find one.
    """
    active = [i for i, parent in enumerate(node.parents) if parent.active]
    entries = sum(operands[i].size for i in active)
    if entries > MAX_PROBED_ENTRIES or entries * node.value.size > MAX_JACOBIAN_ENTRIES:
        raise ValueError("too large to probe")
    columns, exact = [], True
    for i in active:

        def of(x: np.ndarray, i: int = i) -> np.ndarray:
            return evaluate(node, [*operands[:i], x, *operands[i + 1 :]]).ravel()

        affine = _is_affine(of, operands[i])
        exact &= affine
        units = (1, 1j) if operands[i].dtype.kind == "c" else (1,)
        columns.append([(unit, _jacobian(of, operands[i], unit, affine)) for unit in units])

    def apply(cotangent: Any, _: Sequence[Any]) -> list[Any]:
        # JAX pairs a cotangent with a change as Re(cotangent · change).
        return [
            np.reshape(sum(np.conj(unit) * (rows @ cotangent.ravel()).real for unit, rows in parts), operands[i].shape)
            for i, parts in zip(active, columns, strict=True)
        ]

    return Pullback(apply, exact)


def _sizes(x: np.ndarray) -> np.ndarray:
    return np.where(x == 0, np.abs(x).max() or 1, np.abs(x))


def _is_affine(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> bool:
    other = np.random.default_rng(0).normal(size=x.shape) * _sizes(x)
    try:
        parts = function(x), -2 * function(other.astype(x.dtype)), 2 * function(0 * x)
        gap = np.abs(function(x - 2 * other) - sum(parts)).max()
    except Exception:
        return False
    # Measured against what changes: a function that saturates is constant to many digits without being affine.
    return bool(gap <= 1e-11 * np.abs(parts[0] - parts[2] / 2).max())


def _jacobian(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, unit: complex, affine: bool) -> np.ndarray:
    rows, sizes = [], _sizes(x)
    at_zero = function(0 * x) if affine else None
    if at_zero is not None and at_zero.any():  # long steps, so that subtracting the offset costs no digits
        sizes = 1e6 * np.maximum(sizes, sizes.max())
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        size = sizes[index] * (1 if affine else 1e-5)
        step[index] = unit * size
        rows.append((function(step) - at_zero if affine else (function(x + step) - function(x - step)) / 2) / size)
    return np.array(rows)
