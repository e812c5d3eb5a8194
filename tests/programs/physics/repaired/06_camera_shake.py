"""Blind deconvolution: a sharp image and a blur kernel from one blurred frame."""
import numpy as np
from scipy.signal import convolve2d, correlate, fftconvolve


def cost_and_grad(params, blurred, ridge):
    image, kernel = params
    res = convolve2d(image, kernel, mode="valid") - blurred
    cost = 0.5 * np.sum(res ** 2) + 0.5 * ridge * np.sum(image ** 2)
    g_image = fftconvolve(res, kernel[::-1, ::-1], mode="full") + ridge * image
    g_kernel = correlate(res, image, mode="valid")
    return cost, [g_image, g_kernel]


def example():
    rng = np.random.default_rng(203)
    kernel = rng.random((3, 3))
    return [rng.random((9, 10)), kernel / kernel.sum()], rng.random((7, 8)), 0.01
