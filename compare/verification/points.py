"""Other points at which to look, and why the given one may not be enough."""

from collections.abc import Callable

import numpy as np

from compare.verification.parameters import Leaf


def scales(leaves: list[Leaf], x: np.ndarray) -> np.ndarray:
    """A natural step for each entry: its own size, or where it is zero its array's."""
    sizes = np.abs(x)
    for leaf in leaves:
        part = sizes[leaf.entries]
        part[part == 0] = np.median(part[part > 0]) if part.any() else 1.0
    return sizes


def local_scales(leaves: list[Leaf], x: np.ndarray, cost: float, gradient: np.ndarray) -> np.ndarray:
    """Shorter steps where the cost changes much faster than an entry's size suggests, as for a line at 4e14 Hz."""
    sizes = scales(leaves, x)
    reach = np.nan_to_num(100 * abs(cost) / np.abs(gradient), nan=np.inf, posinf=np.inf) if cost else np.inf
    return np.clip(reach, 1e-6 * sizes, sizes)


def direction(leaves: list[Leaf], x: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random direction with entries of about these sizes. A symmetric matrix stays so: its code may rely on it."""
    steps = sizes * rng.uniform(0.5, 1.5, len(x)) * (2.0 * rng.integers(2, size=len(x)) - 1)
    for leaf in leaves:
        array, step = x[leaf.entries].reshape(leaf.shape), steps[leaf.entries].reshape(leaf.shape)
        if leaf.may_be_structured and _is_symmetric(array, 1e-12) and np.ptp(array) > 0:
            step[...] = np.triu(step) + np.triu(step, 1).mT
    return steps


def moved(leaves: list[Leaf], x: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """A point about `sizes` away in each entry, that keeps any constraint the given one seems to obey."""
    return normalised(leaves, x, _stepped(leaves, x, sizes, seed))


def nearby(leaves: list[Leaf], x: np.ndarray) -> np.ndarray:
    """A tenth away, not yet `normalised`. Entries move towards zero, which keeps rates and probabilities below 1."""
    return _stepped(leaves, x, 0.05 * scales(leaves, x), 0) - 0.08 * x


def normalised(leaves: list[Leaf], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`y`, with the unit sums and lengths that `x` has."""
    return _constrained(leaves, x, y, _normalised_like)


def _stepped(leaves: list[Leaf], x: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    y = x + direction(leaves, x, sizes, np.random.default_rng(seed))
    return _constrained([leaf for leaf in leaves if leaf.may_be_structured], x, y, _triangular_like)


def _constrained(leaves: list[Leaf], x: np.ndarray, y: np.ndarray, like: Callable[..., np.ndarray]) -> np.ndarray:
    y = y.copy()
    for leaf in leaves:
        old, new = x[leaf.entries].reshape(leaf.shape), y[leaf.entries].reshape(leaf.shape)
        if leaf.size > 1 and old.any():
            new[...] = like(old, new)
    return y


def evened(leaves: list[Leaf], x: np.ndarray) -> np.ndarray:
    """Each parameter scaled to entries of about a half, so that none switches the others off."""
    y = x.copy()
    for leaf in leaves:
        y[leaf.entries] *= 0.5 / (np.abs(x[leaf.entries]).max(initial=0) or 1)
    return y


def with_structure_judged(leaf: Leaf, gradient: np.ndarray) -> Leaf:
    """Code that counts on a symmetric or triangular matrix returns a gradient of that kind."""
    part = gradient[leaf.entries].reshape(leaf.shape)
    is_triangular = _is_square(part) and not (np.triu(part, 1).any() and np.tril(part, -1).any())
    return leaf._replace(may_be_structured=is_triangular or _is_symmetric(part, 1e-5))


def _is_square(array: np.ndarray) -> bool:
    return array.ndim >= 2 and array.shape[-1] == array.shape[-2] > 1


def _is_symmetric(array: np.ndarray, precision: float) -> bool:
    return _is_square(array) and bool(np.abs(array - array.mT).max() <= precision * np.abs(array).max())


def _triangular_like(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    if not _is_square(old):
        return new
    is_lower, is_upper = not np.triu(old, 1).any(), not np.tril(old, -1).any()
    return new if is_lower == is_upper else np.tril(new) if is_lower else np.triu(new)


def _normalised_like(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    for axis in (None, -1, 0):
        if old.size == np.size(old.sum(axis)):
            continue
        if old.min() > 0 and np.allclose(old.sum(axis), 1, rtol=1e-12, atol=0):  # probabilities
            return new / new.sum(axis, keepdims=True)
        if np.allclose((old * old).sum(axis), 1, rtol=1e-12, atol=0) and not np.isin(old, (0, 1)).all():  # unit vectors
            return new / np.sqrt((new * new).sum(axis, keepdims=True))
    return new


def degenerate(leaves: list[Leaf], x: np.ndarray) -> list[Leaf]:
    """The parameters whose values hide mistakes: zeros cancel terms, ones hide factors, equal entries hide order."""

    def hides(part: np.ndarray) -> bool:
        return bool(
            np.isin(part, (0, 1)).any() or (len(part) > 1 and len(np.unique(part[:1000])) <= min(len(part), 1000) / 2)
        )

    return [leaf for leaf in leaves if leaf.size and hides(x[leaf.entries])]
