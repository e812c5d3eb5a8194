"""Each model's cost, written once for NumPy and JAX arrays, and its gradient derived by hand. Never imports JAX."""

from manual_bp.backprop import cost_and_grad
from manual_bp.gradient_check import check_gradient, numerical_gradient, relative_difference
from manual_bp.minimise import gradient_descent, minimize, train
from manual_bp.network import cost, forward, predict
from manual_bp.training import Fit
from manual_bp.weights import initial_weights, layer_sizes_of, one_hot, roll, unroll

__all__ = [
    "Fit",
    "check_gradient",
    "cost",
    "cost_and_grad",
    "forward",
    "gradient_descent",
    "initial_weights",
    "layer_sizes_of",
    "minimize",
    "numerical_gradient",
    "one_hot",
    "predict",
    "relative_difference",
    "roll",
    "train",
    "unroll",
]
