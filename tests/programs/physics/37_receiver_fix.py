"""Weighted least-squares GNSS fix in Earth-centred coordinates."""
from math import sqrt

C = 299792458.0


def cost_and_grad(params, satellites, pseudoranges, sigma):
    x, y, z = params["position"]
    chi2, g_pos, g_clock = 0.0, [0.0, 0.0, 0.0], 0.0
    for (sx, sy, sz), measured in zip(satellites, pseudoranges):
        los = (x - sx, y - sy, z - sz)
        rho = sqrt(sum(c * c for c in los))
        res = (rho + C * params["clock"] - measured) / sigma
        chi2 += res ** 2
        for k in range(3):
            g_pos[k] += 2 * res / sigma * los[k] / rho
        g_clock += 2 * res / sigma * C
    return chi2, {"position": g_pos, "clock": g_clock}


def example():
    import numpy as np

    rng = np.random.default_rng(104)
    truth = np.array([4027894.0, 307045.6, 4919474.9])
    sky = truth / np.linalg.norm(truth) + 0.45 * rng.standard_normal((8, 3))
    sky *= 26559700.0 / np.linalg.norm(sky, axis=1, keepdims=True)
    ranges = np.linalg.norm(sky - truth, axis=1) + C * 1.3e-4 + rng.normal(0, 2, 8)
    guess = {"position": (truth + rng.normal(0, 4, 3)).tolist(), "clock": 1.3001e-4}
    return guess, sky.tolist(), ranges.tolist(), 2.0
