"""Dense layer, layer normalisation and a squared-error read-out."""
import numpy as np


class Dense:
    def __init__(self, W, b):
        self.W, self.b = W, b

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, g):
        return g @ self.W.T, {"W": self.x.T @ g, "b": g.sum(0)}


class LayerNorm:
    eps = 1e-6

    def __init__(self, gain, bias):
        self.gain, self.bias = gain, bias

    def forward(self, x):
        self.std = x.std(-1, keepdims=True)
        self.denom = self.std + self.eps
        self.xhat = (x - x.mean(-1, keepdims=True)) / self.denom
        return self.gain * self.xhat + self.bias

    def backward(self, g):
        gh = g * self.gain
        direct = (gh - gh.mean(-1, keepdims=True)) / self.denom
        spread = self.xhat * (gh * self.xhat).mean(-1, keepdims=True) / self.denom
        return direct - spread, {"gain": (g * self.xhat).sum(0), "bias": g.sum(0)}


def cost_and_grad(params, x, y):
    layers = [cls(**p) for cls, p in zip((Dense, LayerNorm, Dense), params)]
    for layer in layers:
        x = layer.forward(x)
    g, grads = (x - y) / len(y), []
    for layer in layers[::-1]:
        g, local = layer.backward(g)
        grads.insert(0, local)
    return 0.5 * np.sum((x - y) ** 2) / len(y), grads


def example():
    n = np.random.default_rng(48).standard_normal
    params = [{"W": n((4, 6)), "b": n(6)}, {"gain": 1 + 0.2 * n(6), "bias": n(6)}, {"W": n((6, 2)), "b": n(2)}]
    return params, n((8, 4)), n((8, 2))
