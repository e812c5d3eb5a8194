import numpy as np


def cost_and_grad(m, stations, picks, sigma):
    # m = easting, northing, depth (m), origin time (unix s), vp (m/s)
    d = m[:3] - stations
    r = np.hypot(np.hypot(d[:, 0], d[:, 1]), d[:, 2])
    res = ((m[3] - picks) + r / m[4]) / sigma
    w = 2 * res / (1 + res ** 2) / sigma
    g = np.append((w / r / m[4]) @ d, [w.sum(), -(w @ r) / m[4] ** 2])
    return np.log1p(res ** 2).sum(), g


def example():
    rng = np.random.default_rng(1906)
    true = np.array([551200.0, 4182300.0, 8000.0])
    stations = np.column_stack([true[0] + rng.normal(0, 2e4, 9), true[1] + rng.normal(0, 2e4, 9), np.zeros(9)])
    picks = 1.7e9 + np.linalg.norm(stations - true, axis=1) / 5800 + rng.normal(0, 0.05, 9)
    return np.r_[true + [400, -300, 900], 1.7e9 + 0.1, 5700.0], stations, picks, 0.1
