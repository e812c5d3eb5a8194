"""Forward and reverse passes over a tape, in float64."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from compare.verification.recording.tape import Call, Move, Node, Tape, ancestors
from compare.verification.replay.pullback import Pullback, evaluate, pullback_of

Values = dict[Node, Any]  # what differs from the recording
Alter = Callable[[Node, Any], Any]  # a node and its value -> the value to go on with
OnEdge = Callable[[Node, int, Any], Any]  # a node, a parent's position and the cotangent for it -> the one to pass on


def widened(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value, np.promote_types(value.dtype, np.float64) if value.dtype.char in "efF" else None)
    return value


def value_of(node: Node, values: Values) -> Any:
    value = values.get(node)
    return widened(node.value) if value is None else value


def compute(node: Node, operands: Sequence[Any]) -> np.ndarray:
    """A node's value from its parents' values."""
    if type(node.op) is Call:
        try:
            return widened(evaluate(node, operands))
        except Exception:  # `math` and the solvers raise where NumPy would give NaN
            return np.full(node.value.shape, np.nan)
    if node.op is None:
        return widened(node.value)
    assert isinstance(node.op, Move)
    dtype = np.promote_types(node.value.dtype, np.float64)
    flat = np.zeros(node.value.size, dtype) if node.op.rest is None else node.op.rest.astype(dtype)
    for (to, source), operand in zip(node.op.routes, operands, strict=True):
        entries = operand.ravel()[source]
        entries = entries if dtype.kind == "c" else entries.real
        if to is None:
            flat += entries
        else:
            np.add.at(flat, to, entries)
    return flat.reshape(node.value.shape)


def replay(nodes: Iterable[Node], values: Values, alter: Alter | None = None) -> Values:
    """Compute `nodes` again, in order, on top of `values`."""
    values = dict(values)
    for node in nodes:
        value = compute(node, [value_of(parent, values) for parent in node.parents])
        values[node] = alter(node, value) if alter else value
    return values


class Autodiff:
    """Reverse-mode differentiation of a tape's cost. The user's backward pass plays no part in it."""

    def __init__(self, tape: Tape) -> None:
        assert tape.cost is not None
        self.tape, self.cost = tape, tape.cost
        self.forward = ancestors([tape.cost])
        is_narrow = any(node.value.dtype.char in "efF" for node in self.forward)
        self.values: Values = replay(self.forward, {}) if is_narrow else {}
        self._pullbacks: dict[Node, Pullback] = {}
        self.adjoints = self.sweep(self.values)

    @property
    def approximated(self) -> list[Node]:
        """The calls that had to be differentiated by differences."""
        return [node for node, pullback in self._pullbacks.items() if not pullback.exact]

    def gradient(self, adjoints: Values) -> np.ndarray:
        parts = [adjoints.get(node, np.zeros(node.value.shape)) for node in self.tape.parameters]
        return np.concatenate([np.ravel(part) for part in parts])

    def sweep(self, values: Values, on_edge: OnEdge | None = None) -> Values:
        """The derivative of the cost with respect to every value that it was made from."""
        adjoints: Values = {self.cost: np.ones(self.cost.value.shape, np.result_type(self.cost.value, np.float64))}
        for node in reversed(self.forward):
            if not node.active or node.op is None or node not in adjoints:
                continue
            for position, cotangent in self._cotangents(node, adjoints[node], values):
                parent = node.parents[position]
                cotangent = on_edge(node, position, cotangent) if on_edge else cotangent
                adjoints[parent] = np.asarray(adjoints[parent] + cotangent if parent in adjoints else cotangent)
        return adjoints

    def _cotangents(self, node: Node, adjoint: np.ndarray, values: Values) -> Iterable[tuple[int, np.ndarray]]:
        active = [i for i, parent in enumerate(node.parents) if parent.active]
        if type(node.op) is Move:
            results = [_sent_back(adjoint.ravel(), *node.op.routes[i], node.parents[i]) for i in active]
        else:
            operands = [value_of(parent, values) for parent in node.parents]
            if node not in self._pullbacks:
                self._pullbacks[node] = pullback_of(node, operands)
            results = self._pullbacks[node].apply(adjoint, operands)
        for i, result in zip(active, results, strict=True):
            yield i, result if node.parents[i].value.dtype.kind == "c" else result.real


def _sent_back(adjoint: np.ndarray, to: np.ndarray | None, source: np.ndarray, parent: Node) -> np.ndarray:
    total = np.zeros(parent.value.size, np.result_type(adjoint, parent.value))
    np.add.at(total, source, adjoint if to is None else adjoint[to])
    return total.reshape(parent.value.shape)
