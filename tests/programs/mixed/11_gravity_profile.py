import numpy as np
from scipy.constants import G

xs = np.linspace(-500, 500, 11)
cx, cz = (a.ravel() for a in np.meshgrid([-300., -100., 100., 300.], [100., 250.]))
K = np.matrix(2 * G * 3e4 * cz / (np.subtract.outer(xs, cx) ** 2 + cz ** 2))
L = np.matrix(np.diff(np.eye(8), axis=0))


def cost_and_grad(rho, g_obs, alpha):
    m = np.asmatrix(rho).T
    r = K * m - np.asmatrix(g_obs).T
    phi = r.T * r + alpha * (L * m).T * (L * m)
    return phi[0, 0], (2 * K.T * r + 2 * alpha * L.T * L * m).A1


def example():
    rng = np.random.default_rng(981)
    true = rng.uniform(-200, 300, 8)
    return true + rng.normal(0, 15, 8), K.A @ true, 1e-18
