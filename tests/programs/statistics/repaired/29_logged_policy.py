"""Off-policy learning with clipped, self-normalised importance weights."""
import numpy as np
from scipy.special import softmax


def cost_and_grad(theta, log, cap):
    context, action = log["context"], log["action"]
    pi = softmax(context @ theta, axis=1)
    taken = action[:, None] == np.arange(pi.shape[1])
    ratio = pi[taken] / log["propensity"]
    weight = ratio.clip(max=cap)
    value = np.average(log["reward"], weights=weight)

    dweight = (value - log["reward"]) / weight.sum()
    dlogp = dweight * weight * (ratio < cap)
    return -value, context.T @ (dlogp[:, None] * (taken - pi))


def example():
    rng = np.random.default_rng(78)
    log = {
        "context": rng.normal(size=(150, 4)),
        "action": rng.integers(3, size=150),
        "propensity": rng.uniform(0.15, 0.6, 150),
        "reward": rng.random(150),
    }
    return 0.4 * rng.normal(size=(4, 3)), log, 3.0
