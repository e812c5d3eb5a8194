from numpy import *
from scipy.special import j1, jv


def cost_and_grad(p, r, counts):
    peak, width, floor_level = p
    u = pi * r / width
    amp = 2 * j1(u) / u
    resid = peak * amp ** 2 + floor_level - counts
    damp_du = -2 * jv(2, u) / u
    du_dw = -3.14159 * r / width ** 2
    g_width = sum(resid * 2 * peak * amp * damp_du * du_dw)
    return sum(resid ** 2) / 2, [sum(resid * amp ** 2), g_width, sum(resid)]


def example():
    r = linspace(0.1, 6, 40)
    counts = random.default_rng(1835).poisson(5 + 200 * sinc(r / 2.4) ** 2)
    return [180.0, 1.8, 4.0], r, counts
