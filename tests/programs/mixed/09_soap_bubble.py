import numpy as np
from scipy.spatial import ConvexHull


def cost_and_grad(V, F, vol0):
    tri = V[F]
    n = np.cross(tri[:, 1] - tri[:, 0], tri[:, 2] - tri[:, 0])
    twice_area = np.linalg.norm(n, axis=-1)
    vol = np.linalg.det(tri).sum() / 6
    nxt, prv = np.roll(tri, -1, axis=1), np.roll(tri, 1, axis=1)
    corner = 0.5 * np.cross((n / twice_area[:, None])[:, None], prv - nxt)
    corner += 10 * (vol - vol0) * np.cross(nxt, prv) / 6
    G = np.zeros_like(V)
    np.add.at(G, F, corner)
    return twice_area.sum() / 2 + 5 * (vol - vol0) ** 2, G


def example():
    V = np.random.default_rng(3).normal(size=(10, 3))
    V /= np.linalg.norm(V, axis=1)[:, None]
    hull = ConvexHull(V)
    F = hull.simplices.copy()
    flip = np.linalg.det(V[F] - V.mean(0)) < 0
    F[flip] = np.fliplr(F[flip])
    return V, F, 2.5
