import numpy as np
from scipy import fft

yy, xx = np.ogrid[-4:4, -4:4]
APERTURE = (xx ** 2 + yy ** 2 <= 9).astype(np.float32)


def propagate(phase):
    pupil = APERTURE * np.exp(1j * phase)
    return pupil, fft.fftshift(fft.fft2(pupil, norm="ortho"))


def cost_and_grad(phase, psf):
    pupil, field = propagate(phase)
    miss = np.abs(field) ** 2 - psf
    back = fft.ifft2(fft.ifftshift(miss * field), norm="ortho")
    return np.sum(miss ** 2), 4 * np.imag(np.conj(pupil) * back)


def example():
    rng = np.random.default_rng(1982)
    truth, guess = rng.normal(0, 0.6, (2, 8, 8)).astype(np.float32)
    return guess, np.abs(propagate(truth)[1]) ** 2
