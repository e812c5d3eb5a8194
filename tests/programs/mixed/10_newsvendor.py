import numpy as np


def cost_and_grad(order, demand, holding, shortage):
    left = order - demand
    cost = np.mean(holding * left.clip(min=0) - shortage * left.clip(max=0), axis=0).sum()
    covered = np.heaviside(left, 0.5).mean(axis=0)
    return cost, (holding + shortage) * covered - shortage


def example():
    demand = np.random.default_rng(1951).poisson([8, 20, 3, 45], size=(21, 4))
    return np.median(demand, axis=0), demand, np.array([1.0, 0.4, 2.0, 0.2]), np.array([4.0, 1.5, 3.0, 0.9])
