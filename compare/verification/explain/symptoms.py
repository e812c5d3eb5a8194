"""Faults that show without any comparison: a misfit shape, a NaN, fractions stored as integers."""

import numpy as np

from compare.verification.explain import source
from compare.verification.parameters import Leaf, Misfit
from compare.verification.recording.tape import Move, Node, Place, Tape, ancestors
from compare.verification.report import Finding, finding, label


def misfit_finding(tape: Tape | None, position: int, leaf: Leaf, misfit: Misfit) -> Finding:
    message = f"the gradient of {label(leaf.name)} {misfit.message}"
    shape = np.shape(misfit.given) if hasattr(misfit.given, "shape") else None
    if shape is not None and leaf.shape == shape[::-1]:
        message += "; it may need a transpose"
    elif shape is not None and np.prod(shape) == leaf.size:
        message += "; reshape it"
    elif shape is not None and np.prod(shape) > leaf.size and np.prod(shape) % max(leaf.size, 1) == 0:
        message += "; if the parameter is broadcast in the cost, sum its gradient over the axes that this adds"
    places: list[Place | None] = []
    if tape and tape.cost:
        node = tape.misfits.get(position)
        places += [source.named(node.site)[1]] if node and node.site else []
        uses = [n for n in ancestors([tape.cost]) if tape.parameters[position] in n.parents and n.site]
        places += [use.site[0] for use in uses[:1]]
    return finding(misfit.kind, message, places)


def non_finite_finding(result: Node | None, message: str) -> Finding:
    """`message`, with the operation where the NaN or infinity in `result` was born."""
    node = result
    while node is not None:
        bad = [p for p in node.parents if p.index >= 0 and not np.isfinite(p.value).all()]
        # Infinities may be harmless on the way, so a NaN is followed back only to where it first appears.
        bad = [p for p in bad if np.isnan(p.value).any()] if np.isnan(node.value).any() else bad
        if not bad:
            break
        node = bad[0]
    if node is None or not node.site or np.isfinite(node.value).all() or type(node.op) is Move:
        return finding("nan", message, [])
    born = "NaN" if np.isnan(node.value).any() else "infinity"
    causes = [p.site[0] for p in node.parents if p.site and (not np.isfinite(p.value).all() or not p.value.all())]
    return finding("nan", f"{message}: {source.expression_at(node.site)} gives {born}", [node.site[0], *causes[::-1]])


def truncation_finding(tape: Tape) -> Finding:
    site = tape.truncations[-1]
    message = "fractions are stored in an integer array and cut off; create the array with dtype=float"
    return finding("truncation", message, site[:2])
