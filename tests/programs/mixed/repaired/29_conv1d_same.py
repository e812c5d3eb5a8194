import numpy as np


def cost_and_grad(params, target):
    x, k = params["signal"], params["kernel"]
    xp = np.pad(x, 1, mode="edge")
    z = np.correlate(xp, k, "valid")
    a = z / (1 + np.abs(z))
    loss = 0.5 * np.linalg.norm(a - target) ** 2
    dz = (a - target) / (1 + np.abs(z)) ** 2
    dxp = np.convolve(dz, k, "full")
    dx = np.r_[dxp[0] + dxp[1], dxp[2:-2], dxp[-2] + dxp[-1]]
    return loss, {"signal": dx, "kernel": np.correlate(xp, dz, "valid")}


def example():
    rng = np.random.default_rng(41)
    return {"signal": rng.normal(size=200), "kernel": np.array([0.2, 0.9, -0.3])}, np.sin(np.linspace(0, 9, 200))
