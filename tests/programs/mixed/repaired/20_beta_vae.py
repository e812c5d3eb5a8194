import numpy as np

f32 = np.float32


def cost_and_grad(p, x, noise, beta):
    n = f32(len(x))
    mu, lv = x @ p["Wmu"], x @ p["Wlv"]
    z = mu + np.exp(0.5 * lv) * noise
    res = z @ p["Wdec"] - x
    kl = -0.5 * np.sum(1 + lv - np.square(mu) - np.exp(lv))
    loss = (0.5 * np.sum(res * res) + beta * kl) / n
    dz = res @ p["Wdec"].T
    dmu = dz + beta * mu
    dlv = 0.5 * dz * noise * np.exp(0.5 * lv)
    dlv += 0.5 * beta * (np.exp(lv) - 1)
    return loss, {"Wmu": x.T @ dmu / n, "Wlv": x.T @ dlv / n, "Wdec": z.T @ res / n}


def example():
    rng = np.random.default_rng(44)
    p = {k: rng.normal(0, 0.4, s).astype(f32) for k, s in [("Wmu", (5, 2)), ("Wlv", (5, 2)), ("Wdec", (2, 5))]}
    return p, rng.normal(size=(12, 5)).astype(f32), rng.normal(size=(12, 2)).astype(f32), 0.004
