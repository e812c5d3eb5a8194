"""Hawkes process with an exponential kernel, by Ozaki's recursion."""
from math import exp, fsum, log


def cost_and_grad(params, times, horizon):
    base, jump, decay = params
    excite = dexcite = 0.0
    nll, grad = base * horizon, [horizon, 0.0, 0.0]
    for k, t in enumerate(times):
        if k:
            dt = t - times[k - 1]
            fade = exp(-decay * dt)
            excite = fade * (1 + excite)
            dexcite = fade * (dexcite - dt * excite)
        rate = base + jump * excite
        nll -= log(rate)
        grad[0] -= 1 / rate
        grad[1] -= excite / rate
        grad[2] -= jump * dexcite / rate
    mass = fsum(1 - exp(-decay * (horizon - t)) for t in times)
    dmass = fsum((horizon - t) * exp(-decay * (horizon - t)) for t in times)
    grad[1] += mass / decay
    grad[2] += jump * (dmass - mass / decay) / decay
    return nll + jump * mass / decay, grad


def example():
    import random

    gen = random.Random(10)
    return [0.7, 0.5, 1.3], sorted(gen.uniform(0, 30) for _ in range(40)), 30.0
