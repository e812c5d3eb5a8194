import numpy as np


class LayerNorm:
    eps = 1e-5

    def __init__(self, p):
        self.p, self.grads = p, {}

    def forward(self, x):
        self.var = x.var(-1, keepdims=True)
        self.xhat = (x - x.mean(-1, keepdims=True)) / np.sqrt(self.var + self.eps)
        return self.p["g"] * self.xhat + self.p["b"]

    def backward(self, dy):
        self.grads["g"] = (dy * self.xhat).sum(0)
        self.grads["b"] = dy.sum(0)
        d = dy * self.p["g"]
        d = d - d.mean(-1, keepdims=True) - self.xhat * (d * self.xhat).mean(-1, keepdims=True)
        return d / np.sqrt(self.var + self.eps)


def cost_and_grad(params, x, t):
    ln = LayerNorm(params["ln"])
    e = ln.forward(x @ params["proj"]["W"] + params["proj"]["b"]) - t
    dh = ln.backward(np.tanh(e))
    return np.log(np.cosh(e)).sum(), {"proj": {"W": x.T @ dh, "b": dh.sum(0)}, "ln": ln.grads}


def example():
    n = np.random.default_rng(16).normal
    params = {"proj": {"W": n(size=(4, 6)), "b": n(size=6)}, "ln": {"g": n(1, .1, 6), "b": n(0, .1, 6)}}
    return params, n(size=(5, 4)), n(size=(5, 6))
