"""Least-squares fit of an FIR filter's power response."""
import numpy as np

NFFT = 64


def cost_and_grad(taps, wanted, weight):
    H = np.fft.rfft(taps, NFFT)
    excess = H.real ** 2 + H.imag ** 2 - wanted
    cost = np.sum(weight * excess ** 2)
    G = 4 * weight * excess * H
    G[0] *= 2
    return cost, NFFT / 2 * np.fft.irfft(G, NFFT)[:len(taps)]


def example():
    from scipy.signal import firwin

    rng = np.random.default_rng(202)
    f = np.linspace(0, 1, NFFT // 2 + 1)
    return firwin(15, 0.35) + rng.normal(0, 0.004, 15), (f < 0.3) * 1.0, np.where(f < 0.3, 1.0, 3.0)
