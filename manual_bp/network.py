"""The forward pass and the cost: the one definition that both sides differentiate.

Inside, examples are columns, so every layer is Θ·A and XLA never has to transpose a large operand.
"""

from collections.abc import Sequence
from typing import NamedTuple

from manual_bp.activations import ACTIVATIONS
from manual_bp.arrays import Array, inner, namespace, packed_like, product
from manual_bp.inputs import checked_inputs, checked_problem, explain_non_finite
from manual_bp.outputs import OUTPUTS


class Pass(NamedTuple):
    """The cost, and what backpropagation reuses of its computation."""

    cost: Array
    weights: list[Array]  # each Θ without column 0
    layers: list[Array]  # a⁽¹⁾ … a⁽ᴸ⁻¹⁾, each (s_l, m)
    kept: tuple[Array, ...]  # by the output's loss


def propagate(thetas: Sequence[Array], X: Array, activation: str) -> tuple[list[Array], list[Array], Array]:
    """Each Θ without its bias, the activations of every layer but the last, and the logits."""
    weights, layers, z = [], [X.T], None
    for theta in thetas:
        if z is not None:
            layers.append(ACTIVATIONS[activation].forward(z))
        weights.append(packed_like(theta[:, 1:], layers[-1]))
        # z = Θ [1; a], without copying a to make room for the ones
        z = product(weights[-1], layers[-1])
        z += theta[:, :1]
    return weights, layers, z


def evaluate(thetas: Sequence[Array], X: Array, Y: Array, lam: Array, activation: str, output: str) -> Pass:
    """J = (Σ loss + (λ/2) Σ ‖Θ without column 0‖²) / m, for inputs that are already checked."""
    weights, layers, logits = propagate(thetas, X, activation)
    total, kept = OUTPUTS[output].loss(logits, Y.T)
    for W in weights:
        total = total + lam / 2 * inner(W, W)
    return Pass(total / X.shape[0], weights, layers, kept)


def cost(
    thetas: Sequence[Array], X: Array, Y: Array, lam: float, *, activation: str = "sigmoid", output: str = "one_vs_all"
) -> Array:
    """The regularised cross-entropy J of a network. It also takes JAX arrays and tracers.

    thetas: one matrix per layer, of shape (units, inputs + 1), with the bias in column 0.
    X: (m, n) features. Y: (m, K) targets between 0 and 1, usually one-hot rows. lam: the penalty λ ≥ 0.
    activation: "sigmoid", "tanh" or "relu". output: "one_vs_all" or "softmax".

    The arithmetic is float32 when the weights and X both are, and float64 when either is.
    """
    thetas, X, Y, lam = checked_problem(thetas, X, Y, lam, activation, output)
    J = evaluate(thetas, X, Y, lam, activation, output).cost
    explain_non_finite(J, thetas, X)
    return J


def forward(thetas: Sequence[Array], X: Array, *, activation: str = "sigmoid", output: str = "one_vs_all") -> Array:
    """The network's outputs h(x), of shape (m, K)."""
    return OUTPUTS[output].probabilities(_logits(thetas, X, activation, output)).T


def predict(thetas: Sequence[Array], X: Array, *, activation: str = "sigmoid") -> Array:
    """The index of the largest output for each row of X; with a single output, 0 or 1."""
    z = _logits(thetas, X, activation, "one_vs_all")
    return z.argmax(axis=0) if len(z) > 1 else namespace(z).where(z[0] > 0, 1, 0)


def _logits(thetas: Sequence[Array], X: Array, activation: str, output: str) -> Array:
    thetas, X = checked_inputs(thetas, X, activation, output)
    logits = propagate(thetas, X, activation)[-1]
    explain_non_finite(logits.sum(), thetas, X)
    return logits
