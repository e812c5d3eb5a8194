"""Fit Wilson interaction energies (J/mol) to excess Gibbs energies of a ternary liquid."""
import numpy as np

MOLAR_VOLUME = np.array([58.7, 18.1, 74.0])
OFF_DIAGONAL = ~np.eye(3, dtype=bool)


def cost_and_grad(energies, x, T, measured):
    RT = 8.314 * T
    a = np.zeros((3, 3))
    a[OFF_DIAGONAL] = energies
    Lam = MOLAR_VOLUME / MOLAR_VOLUME[:, None] * np.exp(-a / RT)
    local = np.einsum("ij,nj->ni", Lam, x)
    res = -np.sum(x * np.log(local), axis=1) - measured
    d_Lam = -2 * np.einsum("n,ni,nj->ij", res, x / local, x)
    return res @ res, (-d_Lam * Lam / RT)[OFF_DIAGONAL]


def example():
    rng = np.random.default_rng(219)
    x = rng.dirichlet([2, 2, 2], 15)
    return rng.uniform(500, 4000, 6), x, 330.0, 0.7 * (1 - np.sum(x ** 2, axis=1))
