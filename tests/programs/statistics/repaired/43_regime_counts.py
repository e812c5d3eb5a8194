"""Poisson hidden Markov model, scaled forward-backward."""
import numpy as np
from scipy.special import softmax
from scipy.stats import poisson


def cost_and_grad(params, counts):
    start = softmax(params["start"])
    A = softmax(params["trans"], axis=1)
    rate = np.exp(params["log_rate"])
    emit = poisson.pmf(counts[:, None], rate)
    T, S = emit.shape
    alpha, scale = np.empty((T, S)), np.empty(T)
    prior = start
    for t in range(T):
        scale[t] = prior @ emit[t]
        alpha[t] = prior * emit[t] / scale[t]
        prior = alpha[t] @ A

    beta = np.ones((T, S))
    xi = np.zeros((S, S))
    for t in range(T - 2, -1, -1):
        beta[t] = A @ (emit[t + 1] * beta[t + 1]) / scale[t + 1]
        pair = A * np.outer(alpha[t], emit[t + 1] * beta[t + 1])
        xi += pair / pair.sum()
    gamma = alpha * beta
    return -np.log(scale).sum(), {
        "start": start - gamma[0],
        "trans": xi.sum(axis=1, keepdims=True) * A - xi,
        "log_rate": gamma.sum(axis=0) * rate - counts @ gamma,
    }


def example():
    rng = np.random.default_rng(19)
    params = {"start": rng.normal(size=3), "trans": np.eye(3) + 0.3 * rng.normal(size=(3, 3))}
    params["log_rate"] = np.log([1.5, 4.0, 8.0])
    return params, rng.poisson(np.repeat([2, 9, 4, 2], 6))
