"""Forward and reverse passes over a tape, in float64."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from compare.verification.recording.tape import Call, Move, Node, Positions, Site, Tape, ancestors
from compare.verification.replay.pullback import Pullback, evaluate, pullback_of

Values = dict[Node, Any]  # what differs from the recording
Alter = Callable[[Node, Any], Any]  # a node and its value -> the value to go on with
# A node, a parent's position, the cotangent for that parent and the node's own adjoint -> the cotangent to pass on
OnEdge = Callable[[Node, int, Any, Any], Any]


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
        _add_into(flat, to, entries if dtype.kind == "c" else entries.real)
    return flat.reshape(node.value.shape)


def replay(
    nodes: Sequence[Node], values: Values, alter: Alter | None = None, keep: Iterable[Node] | None = None
) -> Values:
    """Compute `nodes` again, in order, on top of `values`. Those not in `keep` are dropped after their last use."""
    values, kept = dict(values), set(nodes if keep is None else keep)
    last_use = {parent: node for node in nodes for parent in node.parents}
    for node in nodes:
        value = compute(node, [value_of(parent, values) for parent in node.parents])
        values[node] = alter(node, value) if alter else value
        for parent in node.parents:
            if last_use[parent] is node and parent.index >= 0 and parent not in kept:
                values.pop(parent, None)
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
        used: set[Site] = set()

        def note(node: Node, position: int, cotangent: Any, adjoint: Any) -> Any:
            if node.site not in used and adjoint.any():
                used.add(node.site)
            return cotangent

        self.truth = self.gradient(self.values, note)
        steps = (node.site for node in reversed(self.forward) if node.active and type(node.op) is Call)
        self.unused: Site = next((site for site in steps if site not in used), ())

    @property
    def approximated(self) -> list[Node]:
        """The calls that had to be differentiated by differences."""
        return [node for node, pullback in self._pullbacks.items() if not pullback.exact]

    def gradient(self, values: Values, on_edge: OnEdge | None = None) -> np.ndarray:
        """The derivative of the cost with respect to the parameters, as a flat vector."""
        adjoints: Values = {self.cost: np.ones(self.cost.value.shape, np.result_type(self.cost.value, np.float64))}
        for node in reversed(self.forward):
            if not node.active or node.op is None or node not in adjoints:
                continue
            adjoint = adjoints.pop(node)
            for position, cotangent in self._cotangents(node, adjoint, values):
                parent = node.parents[position]
                cotangent = on_edge(node, position, cotangent, adjoint) if on_edge else cotangent
                adjoints[parent] = np.asarray(adjoints[parent] + cotangent if parent in adjoints else cotangent)
        parts = [adjoints.get(node, np.zeros(node.value.shape)) for node in self.tape.parameters]
        return np.concatenate([np.ravel(part) for part in parts])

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


def _sent_back(adjoint: np.ndarray, to: Positions, source: Positions, parent: Node) -> np.ndarray:
    total = np.zeros(parent.value.size, np.result_type(adjoint, parent.value))
    _add_into(total, source, adjoint[to])
    return total.reshape(parent.value.shape)


def _add_into(total: np.ndarray, positions: Positions, entries: np.ndarray) -> None:
    if isinstance(positions, slice):
        total[positions] += entries
    else:
        np.add.at(total, positions, entries)
