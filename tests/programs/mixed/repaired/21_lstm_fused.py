import numpy as np


def cost_and_grad(params, X, Y):
    W, b = params
    H = len(b) // 4
    h = c = np.zeros((X.shape[1], H))
    cache = {}
    for t, x in enumerate(X):
        xh = np.concatenate((x, h), axis=1)
        a = xh.dot(W) + b
        i, f, o = np.split(0.5 * (1 + np.tanh(a[:, :3 * H] / 2)), 3, axis=1)
        g = np.tanh(a[:, 3 * H:])
        c_old = c
        c = f * c_old + i * g
        h = o * np.tanh(c)
        cache[t] = xh, i, f, o, g, c_old, np.tanh(c)
    dW, db, dh, dc = 0 * W, 0 * b, 2 * (h - Y), 0
    for t in sorted(cache, reverse=True):
        xh, i, f, o, g, c_old, tc = cache[t]
        dc = dc + dh * o * (1 - tc * tc)
        da = np.block([dc * g * i * (1 - i), dc * c_old * f * (1 - f), dh * tc * o * (1 - o), dc * i * (1 - g * g)])
        dW += xh.T.dot(da)
        db += da.sum(0)
        dh = da.dot(W.T)[:, -H:]
        dc = dc * f
    return ((h - Y) ** 2).sum(), (dW, db)


def example():
    rs = np.random.RandomState(1997)
    return (0.05 * rs.randn(5, 12), np.zeros(12)), rs.randn(4, 3, 2), rs.rand(3, 3)
