"""Phase-only hologram under Fresnel propagation."""
import numpy as np
from scipy import fft


def transfer(n, pitch, wavelength, distance):
    f = fft.fftfreq(n, pitch)
    return np.exp(-1j * np.pi * wavelength * distance * (f[:, None] ** 2 + f ** 2)).astype(np.complex64)


def cost_and_grad(phase, target, distance):
    H = transfer(len(phase), 8e-6, 532e-9, distance)
    slm = np.exp(1j * phase)
    screen = fft.ifft2(H * fft.fft2(slm))
    diff = np.abs(screen) ** 2 - target
    back = fft.ifft2(np.conj(H) * fft.fft2(diff * screen))
    return np.mean(diff ** 2), 4 * np.imag(back * np.conj(slm)) / diff.size


def example():
    rng = np.random.default_rng(210)
    target = np.zeros((8, 8), np.float32)
    target[2:6, 2:6] = 4
    return rng.uniform(-3, 3, (8, 8)).astype(np.float32), target, 4e-4
