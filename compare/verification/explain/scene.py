"""A disagreement with the user's backward pass laid out, so that changes to it can be tried."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from compare.verification.evidence import Evidence
from compare.verification.explain import source
from compare.verification.parameters import Leaf
from compare.verification.recording.tape import Move, Node, ancestors
from compare.verification.replay.sweep import Values, compute, value_of
from compare.verification.report import label

T = TypeVar("T")

SECONDS_PER_SEARCH = 1.0

Recompute = Callable[[Node, list[Any]], Any]  # a node and its operands -> its value after a change


class Match(NamedTuple):
    """residual = `multiple` × some term, on the entries `fixed`."""

    multiple: float
    fixed: np.ndarray
    spills: bool  # the term also reaches entries that are right


def while_time_lasts(items: Iterable[T]) -> Iterator[T]:
    """The candidates of one search. A long recording gets a less thorough diagnosis, not a long wait."""
    deadline = time.process_time() + SECONDS_PER_SEARCH * 2
    for item in items:
        if time.process_time() > deadline:
            return
        yield item


def by_site(nodes: Iterable[Node]) -> dict[Any, list[Node]]:
    """The turns of a loop belong together. Gathering an operand is not the operation that then uses it."""
    groups: dict[Any, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.site:
            groups[node.site, type(node.op) is Move or node.op.name].append(node)  # type: ignore[union-attr]
    return groups


class Scene:
    def __init__(self, evidence: Evidence, leaves: list[Leaf], wrong_leaves: set[int]) -> None:
        assert evidence.tape and evidence.tape.cost and evidence.tape.gradient
        self.evidence, self.tape, self.autodiff = evidence, evidence.tape, evidence.autodiff
        self.leaves, self.wrong_leaves, self.output = leaves, wrong_leaves, evidence.tape.gradient
        self.forward = ancestors([evidence.tape.cost])
        self.known = np.isfinite(evidence.tolerance) & np.isfinite(evidence.residual)
        for i in evidence.outcome.misfits:
            self.known[leaves[i].entries] = False
        self.residual = np.where(self.known, evidence.residual, 0)
        self.wrong = evidence.wrong_entries() & self.known
        self.slack = np.where(self.known, evidence.tolerance + 1e-6 * np.abs(self.residual), np.inf)
        in_cost = set(self.forward)
        self.backward = [node for node in ancestors([self.output]) if node.op and node not in in_cost]
        self.given = value_of(self.output, {})

    @cached_property
    def reach(self) -> dict[Node, set[int]]:
        """For each node of the backward pass, the parameters whose gradient it goes into."""
        reach: dict[Node, set[int]] = defaultdict(set)
        if isinstance(self.output.op, Move):
            starts = [leaf.entries.start for leaf in self.leaves]
            for parent, (to, _) in zip(self.output.parents, self.output.op.routes, strict=True):
                positions = np.arange(len(self.given))[to]
                reach[parent] |= set(np.unique(np.searchsorted(starts, positions, "right") - 1).tolist())
        for node in reversed(self.backward):
            for parent in node.parents if node is not self.output else ():
                reach[parent] |= reach[node]
        return reach

    @cached_property
    def behind_wrong(self) -> list[Node]:
        return [node for node in self.backward if self.reach[node] & self.wrong_leaves]

    def name(self, node: Node) -> str:
        """A value in the user's words, looking through mere reshaping."""
        while type(node.op) is Move and len(node.parents) == 1 and node.parents[0].value.size == node.value.size:
            node = node.parents[0]
        if node.op is None:
            return f"`{label(self.leaves[self.tape.parameters.index(node)].name)}`"
        if not node.site:
            return "the output"
        name, place = source.named(node.site)
        return f"{name} (line {place.line})" if name.startswith("`") else name

    def effect(self, nodes: list[Node], recompute: Recompute) -> np.ndarray:
        """How the user's gradient moves when these nodes are computed in another way."""
        changed: Values = {}
        targets = set(nodes)
        for node in self.backward:
            if node in targets or any(parent in changed for parent in node.parents):
                operands = [value_of(parent, changed) for parent in node.parents]
                changed[node] = (recompute if node in targets else compute)(node, operands)
        return np.where(self.known, value_of(self.output, changed) - self.given, 0)

    def repairs(self, effect: np.ndarray) -> bool:
        return bool(self.wrong.any() and np.all(np.abs(self.residual + effect) <= self.slack))

    def match(self, term: np.ndarray, among: np.ndarray | bool = True) -> Match | None:
        """The multiple of `term` that equals the residual on every wrong entry that it touches."""
        term = np.where(self.known, term, 0)
        if not np.isfinite(term).all():
            return None
        touched = self.wrong & among & (np.abs(term) > 1e-13 * np.abs(term).max())
        if not touched.any():
            return None
        weights = np.abs(term[touched]) / np.maximum(self.slack[touched], 1e-300)
        weights = (weights / weights.max()) ** 2
        multiple = float(np.average(self.residual[touched] / term[touched], weights=weights))
        fits = np.abs(self.residual - multiple * term) <= self.slack
        if not fits[touched].all() or np.max(np.abs(self.residual[touched]) / self.slack[touched]) < 10:
            return None
        return Match(multiple, touched, not fits[~self.wrong].all())

    def split_match(self, term: np.ndarray) -> list[Match]:
        """Two multiples for two sets of entries, as when a penalty is both too large and applied to the biases."""
        ratios = self.residual / term
        usable = self.wrong & np.isfinite(ratios)
        if usable.sum() < 6:
            return []
        most = np.isclose(ratios, np.quantile(ratios[usable], 0.5, method="lower"), rtol=1e-6, atol=0)
        matches = [self.match(term, most), self.match(term, ~most)]
        return [match for match in matches if match] if all(matches) else []

    def is_whole(self, match: Match) -> bool:
        return not match.spills and bool(match.fixed.sum() == self.wrong.sum())
