"""The gradient of `network.cost`, derived by hand."""

from collections.abc import Sequence

from manual_bp.activations import ACTIVATIONS
from manual_bp.arrays import Array, namespace, product, row_sums
from manual_bp.inputs import checked_problem, explain_non_finite
from manual_bp.network import evaluate
from manual_bp.outputs import OUTPUTS


def backpropagate(
    thetas: Sequence[Array], X: Array, Y: Array, lam: Array, activation: str, output: str
) -> tuple[Array, list[Array]]:
    """J and its gradient, for inputs that are already checked. Runs on NumPy arrays and under `jax.jit`."""
    J, weights, layers, kept = evaluate(thetas, X, Y, lam, activation, output)
    m = X.shape[0]
    dz = OUTPUTS[output].error(*kept)  # δ⁽ᴸ⁾ = h − y
    dz *= 1 / m
    grads = []
    while layers:
        a, W = layers.pop(), weights.pop()
        # D = δ [1; a]ᵀ / m + (λ/m) Θ, with no penalty on column 0
        db = row_sums(dz)
        dW = product(dz, a.T)
        dW += lam / m * W
        grads.append(namespace(dW).concatenate([db, dW], axis=1))
        if layers:
            dz = ACTIVATIONS[activation].backward(product(W.T, dz), a)  # δ⁽ˡ⁾ = Wᵀ δ⁽ˡ⁺¹⁾ ⊙ g′(z⁽ˡ⁾)
    return J, grads[::-1]


def cost_and_grad(
    thetas: Sequence[Array], X: Array, Y: Array, lam: float, *, activation: str = "sigmoid", output: str = "one_vs_all"
) -> tuple[Array, list[Array]]:
    """`(J, [D1, D2, ...])` by backpropagation, each D shaped like its Θ. The arguments are those of `cost`."""
    thetas, X, Y, lam = checked_problem(thetas, X, Y, lam, activation, output)
    J, grads = backpropagate(thetas, X, Y, lam, activation, output)
    explain_non_finite(J, thetas, X)
    return J, grads
