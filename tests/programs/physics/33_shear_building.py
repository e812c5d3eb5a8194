"""Match the natural frequencies of a shear building."""
import numpy as np
import scipy.linalg as la


def cost_and_grad(model, measured_hz):
    k, m = model["stiffness"], model["mass"]
    above = np.append(k[1:], 0.0)
    K = np.diag(k + above) - np.diag(k[1:], 1) - np.diag(k[1:], -1)
    lam, modes = la.eigh(K, np.diag(m), subset_by_index=[0, len(measured_hz) - 1])
    hz = np.sqrt(lam) / (2 * np.pi)
    rel = hz / measured_hz - 1
    d_lam = rel * hz / (measured_hz * lam)
    d_k = modes ** 2 @ d_lam
    d_m = -(modes ** 2) @ (lam * d_lam)
    return rel @ rel, {"stiffness": d_k, "mass": d_m}


def example():
    rng = np.random.default_rng(209)
    model = {"stiffness": rng.uniform(1e8, 3e8, 5), "mass": rng.uniform(1e5, 2e5, 5)}
    return model, np.array([1.5, 4.4, 7.1])
