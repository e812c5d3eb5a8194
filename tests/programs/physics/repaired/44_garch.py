"""Gaussian GARCH(1,1) likelihood of daily returns."""
import math

import numpy as np


def cost_and_grad(params, returns):
    omega, alpha, beta = params
    var = float(np.var(returns))
    d_omega = d_alpha = d_beta = 0.0
    nll, score = 0.0, [0.0, 0.0, 0.0]
    for last, now in zip(returns[:-1], returns[1:]):
        previous = var
        var = omega + alpha * last ** 2 + beta * previous
        d_omega = 1 + beta * d_omega
        d_alpha = last ** 2 + beta * d_alpha
        d_beta = previous + beta * d_beta
        nll += 0.5 * (math.log(2 * math.pi * var) + now ** 2 / var)
        outer = 0.5 * (1 - now ** 2 / var) / var
        for k, d in enumerate((d_omega, d_alpha, d_beta)):
            score[k] += outer * d
    return nll, tuple(score)


def example():
    return (3e-6, 0.07, 0.88), 0.01 * np.random.default_rng(218).standard_t(6, 120)
