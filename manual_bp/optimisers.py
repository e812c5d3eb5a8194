"""Update rules in NumPy. Each follows the optax rule of the same name, so the two sides take the same steps."""

from collections.abc import Callable, Sequence

import numpy as np

from manual_bp.arrays import Array

Step = Callable[[Sequence[Array]], None]  # takes the gradients, and moves the weights in place


def sgd(thetas: Sequence[Array], learning_rate: float) -> Step:
    def step(grads: Sequence[Array]) -> None:
        for theta, grad in zip(thetas, grads, strict=True):
            theta -= learning_rate * grad

    return step


def adam(thetas: Sequence[Array], learning_rate: float, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8) -> Step:
    means = [np.zeros_like(theta) for theta in thetas]
    squares = [np.zeros_like(theta) for theta in thetas]
    count = 0

    def step(grads: Sequence[Array]) -> None:
        nonlocal count
        count += 1
        # θ −= rate · mean̂ / (√square^ + ε), with both bias corrections folded into the scalars.
        root = (1 - b2**count) ** 0.5
        rate = learning_rate * root / (1 - b1**count)
        for theta, grad, mean, square in zip(thetas, grads, means, squares, strict=True):
            mean += (1 - b1) * (grad - mean)
            square += (1 - b2) * (grad * grad - square)
            theta -= rate * mean / (np.sqrt(square) + eps * root)

    return step


OPTIMISERS: dict[str, Callable[[Sequence[Array], float], Step]] = {"sgd": sgd, "adam": adam}
