"""`jax.grad` of the costs in `manual_bp`, compiled, and training with optax. No derivative here is hand-written."""

from jax_impl.devices import available_devices, exact_products
from jax_impl.gradient import cost_and_grad
from jax_impl.training import train

__all__ = ["available_devices", "cost_and_grad", "exact_products", "train"]
