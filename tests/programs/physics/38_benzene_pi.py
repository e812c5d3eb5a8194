"""Hueckel pi energy of a six-membered ring with a harmonic sigma frame."""
import numpy as np

BETA, DECAY, SPRING, REST = -2.4, 0.31, 46.0, 1.51


def cost_and_grad(params, n_pairs):
    bonds, onsite = params
    i = np.arange(len(bonds))
    j = np.roll(i, -1)
    hop = BETA * np.exp(-(bonds - 1.4) / DECAY)
    H = np.diag(onsite)
    H[i, j] = H[j, i] = hop
    levels, orbitals = np.linalg.eigh(H)
    occupied = orbitals[:, :n_pairs]
    density = 2 * occupied @ occupied.T
    energy = 2 * levels[:n_pairs].sum() + 0.5 * SPRING * np.sum((bonds - REST) ** 2)
    return energy, (-2 * density[i, j] * hop / DECAY + SPRING * (bonds - REST), density.diagonal().copy())


def example():
    return (np.full(6, 1.39), np.zeros(6)), 3
