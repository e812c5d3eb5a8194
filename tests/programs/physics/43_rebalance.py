"""Mean-variance rebalancing with trading costs and a concentration charge."""
import numpy as np


class Objective:
    fee = 0.002
    concentration = 0.01

    def __init__(self, mu, cov, held):
        self.mu, self.cov, self.held = mu, cov, held

    def __call__(self, w):
        risk = self.cov @ w
        trade = w - self.held
        top = int(np.argmax(w))
        value = 2 * w @ risk - self.mu @ w + self.fee * np.abs(trade).sum() + self.concentration * w[top]
        slope = 4 * risk - self.mu + self.fee * np.where(trade >= 0, 1.0, -1.0)
        slope[top] += self.concentration
        return value, slope


def cost_and_grad(w, mu, cov, held):
    return Objective(mu, cov, held)(w)


def example():
    rng = np.random.default_rng(117)
    returns = rng.normal(0.05, 0.2, (60, 6))
    held = np.array([0.2, 0.1, 0.3, 0.15, 0.15, 0.1])
    return np.array([0.25, 0.1, 0.25, 0.15, 0.15, 0.1]), returns.mean(0), np.cov(returns.T), held
