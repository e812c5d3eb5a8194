"""Infidelity of a piecewise-constant pulse against a Hadamard gate."""
import numpy as np
from scipy.linalg import expm, expm_frechet

X = np.array([[0, 1], [1, 0]], complex)
Y = np.array([[0, -1j], [1j, 0]])
Z = np.diag([1.0 + 0j, -1.0])
TARGET = (X + Z) / np.sqrt(2)


def cost_and_grad(params, detuning, dt):
    drive = params["drive"]
    gens = [-1j * dt * (params["offset"] * np.eye(2) + detuning * Z + a * X + b * Y) for a, b in drive]
    slices = [expm(G) for G in gens]
    before = [np.eye(2)]
    for U in slices:
        before.append(U @ before[-1])
    overlap = np.trace(TARGET.conj().T @ before[-1]) / 2

    g = np.empty_like(drive)
    after = TARGET.conj().T
    for k in range(len(drive) - 1, -1, -1):
        for c, H in enumerate((X, Y)):
            dU = expm_frechet(gens[k], -1j * dt * H, compute_expm=False)
            g[k, c] = -np.real(overlap.conjugate() * np.einsum("ij,jk,ki", after, dU, before[k]))
        after = after @ slices[k]
    return 1 - abs(overlap) ** 2, {"drive": g, "offset": 0.0}


def example():
    rng = np.random.default_rng(108)
    return {"drive": rng.normal(size=(6, 2)), "offset": 3.7}, 0.4, 0.3
