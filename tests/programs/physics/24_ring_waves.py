"""Waveform misfit for a periodic 1-D wave equation; the fields are advanced in place."""
import numpy as np


def laplacian(u):
    return np.roll(u, 1) - 2 * u + np.roll(u, -1)


def cost_and_grad(speed, u, v, recorded, dt):
    steps = len(recorded)
    curvature = np.empty((steps, u.size))
    residual = np.empty(steps)
    for n in range(steps):
        curvature[n] = laplacian(u)
        v += dt * speed ** 2 * curvature[n]
        u += dt * v
        residual[n] = u[3] - recorded[n]

    u_bar, v_bar, grad = np.zeros((3, u.size))
    for n in reversed(range(steps)):
        u_bar[3] += residual[n]
        v_bar += dt * u_bar
        grad += 2 * dt * speed * curvature[n] * v_bar
        u_bar += laplacian(dt * speed ** 2 * v_bar)
    return 0.5 * np.dot(residual, residual), grad


def example():
    rng = np.random.default_rng(107)
    x = np.arange(20.0)
    pulse = np.exp(-((x - 10) / 2) ** 2)
    return 1 + 0.1 * rng.standard_normal(20), pulse, np.zeros(20), 0.1 * rng.standard_normal(30), 0.4
