"""Damped Coulomb energy of a small ionic cluster, in kcal/mol."""
import numpy as np
from scipy.special import erfc

COULOMB = 332.06371


def cost_and_grad(params, alpha):
    xyz, q = params["xyz"], params["charge"]
    sep = xyz[:, None] - xyz
    r = np.linalg.norm(sep, axis=-1)
    np.fill_diagonal(r, np.inf)
    screened = erfc(alpha * r) / r
    potential = COULOMB * screened @ q
    energy = 0.5 * q @ potential

    radial = (screened + 2 * alpha / np.sqrt(np.pi) * np.exp(-(alpha * r) ** 2)) / r ** 2
    force = COULOMB * np.einsum("i,j,ij,ijk->ik", q, q, radial, sep)
    return energy, {"xyz": -force, "charge": potential}


def example():
    rng = np.random.default_rng(217)
    corners = np.indices((2, 2, 2)).reshape(3, 8).T
    return {"xyz": 2.8 * corners + rng.normal(0, 0.1, (8, 3)), "charge": (-1.0) ** corners.sum(1)}, 0.2
