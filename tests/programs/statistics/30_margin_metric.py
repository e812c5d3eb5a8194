"""Large-margin nearest neighbour with a diagonal metric, on survey answers."""
import itertools

import numpy as np


def cost_and_grad(w, answers, group, push=0.5):
    sq = (answers[:, None, :] - answers[None, :, :]) ** 2
    dist = sq @ w
    cost, grad = 0.0, np.zeros(len(w))
    for i, j in itertools.permutations(range(len(group)), 2):
        if group[i] != group[j]:
            continue
        slack = 1 + dist[i, j] - dist[i]
        active = (group != group[i]) & (slack > 0)
        cost += (1 - push) * dist[i, j] + push * slack[active].sum()
        grad += (1 - push) * sq[i, j] + push * (sq[i, j] - sq[i, active]).sum(axis=0)
    return cost, grad


def example():
    rng = np.random.default_rng(40)
    return np.ones(4), rng.integers(1, 5, size=(12, 4)), np.arange(12) % 3
