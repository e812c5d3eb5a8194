"""Amplitude flow for phase retrieval from masked Fourier magnitudes."""
from numpy import abs as modulus
from numpy import concatenate, exp, pi
from numpy.fft import fft, ifft
from numpy.random import default_rng


def cost_and_grad(x, masks, magnitudes):
    n = x.size // 2
    field = fft(masks * (x[:n] + 1j * x[n:]), n=2 * n, axis=-1)
    gap = modulus(field) - magnitudes
    back = 2 * n * ifft(gap * field / modulus(field), axis=-1)[:, :n]
    g = (masks.conj() * back).sum(0)
    return 0.5 * (gap ** 2).sum(), concatenate([g.real, g.imag])


def example():
    rng = default_rng(112)
    masks = exp(0.5j * pi * rng.integers(0, 4, (3, 10)))
    truth = rng.normal(size=10) + 1j * rng.normal(size=10)
    return rng.normal(size=20), masks, modulus(fft(masks * truth, n=20))
