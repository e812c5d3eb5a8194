import numpy as np


def make_model(steps):
    hs = np.empty((steps + 1, 4))

    def run(params, xs, label):
        hs[0] = params["h0"]
        for t in range(steps):
            np.matmul(params["Whh"], hs[t], out=hs[t + 1])
            hs[t + 1] += params["wx"] * xs[t]
            np.tanh(hs[t + 1], out=hs[t + 1])
        err = hs[-1].sum() - label
        dW, dx, dh = np.zeros((4, 4)), np.zeros(4), np.full(4, err)
        for t in reversed(range(steps)):
            dh *= 1 - hs[t + 1] ** 2
            dW += dh[:, np.newaxis] * hs[t]
            dx += dh * xs[t]
            dh = params["Whh"].T @ dh
        return err * err / 2, {"h0": dh, "Whh": dW, "wx": dx}

    return run


cost_and_grad = make_model(30)


def example():
    rng = np.random.default_rng(97)
    return {"h0": rng.normal(size=4), "Whh": rng.normal(0, .3, (4, 4)), "wx": rng.normal(size=4)}, rng.random(30), 1.0
