"""The network and batch that every contender is given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import manual_bp
from manual_bp.arrays import Array


class Problem(NamedTuple):
    """The arguments of `cost_and_grad`."""

    thetas: list[Array]
    X: Array
    Y: Array
    lam: float


def random_problem(layer_sizes: Sequence[int], rows: int, dtype: str = "float64", seed: int = 0) -> Problem:
    rng = np.random.default_rng(seed)
    thetas = manual_bp.initial_weights(layer_sizes, rng, dtype)
    K = layer_sizes[-1]
    Y = manual_bp.one_hot(rng.integers(max(K, 2), size=rows), max(K, 2))[:, :K]
    return Problem(thetas, rng.uniform(-1, 1, (rows, layer_sizes[0])).astype(dtype), Y.astype(dtype), 1.0)


def describe(layer_sizes: Sequence[int]) -> str:
    return "-".join(map(str, layer_sizes))
