import numpy as np


def cost_and_grad(params, dout, G):
    x, gamma, beta = params["x"], params["gamma"], params["beta"]
    N, C, H, W = x.shape
    xg = x.reshape(N * G, -1)
    std = np.sqrt(np.var(xg, axis=1, keepdims=True) + 1e-5)
    xn = (xg - np.mean(xg, axis=1, keepdims=True)) / std
    out = gamma * xn.reshape(x.shape) + beta
    loss = np.sum(out * dout)

    dgamma = np.sum(dout * xn.reshape(x.shape), axis=(0, 2, 3), keepdims=True)
    dbeta = np.sum(dout, axis=(0, 2, 3), keepdims=True)
    dn = (dout * gamma).reshape(N * G, -1)
    dx = (dn - dn.mean(1)[:, None] - xn * (dn * xn).mean(1)[:, None]) / std
    return loss, {"x": dx.reshape(N, C, H, W), "gamma": dgamma, "beta": dbeta}


def example():
    np.random.seed(231)
    randn = np.random.randn
    params = {"x": 5 * randn(2, 4, 2, 3) + 12, "gamma": randn(1, 4, 1, 1), "beta": randn(1, 4, 1, 1)}
    return params, randn(2, 4, 2, 3), 2
