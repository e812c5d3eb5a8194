"""Open-loop torque sequence for a damped pendulum."""
from dataclasses import dataclass
from math import cos, pi, sin

import numpy as np


@dataclass
class Plant:
    gravity: float = 9.81
    damping: float = 0.15
    dt: float = 0.01


def cost_and_grad(torque, start):
    p = Plant()
    theta, omega = [start[0]], start[1]
    for u in torque:
        omega += p.dt * (u - p.gravity * sin(theta[-1]) - p.damping * omega)
        theta.append(theta[-1] + p.dt * omega)
    cost = (theta[-1] - pi) ** 2 + 0.1 * omega ** 2 + 1e-3 * float(torque @ torque)

    lam_theta, lam_omega = 2 * (theta[-1] - pi), 0.2 * omega
    grad = 2e-3 * torque
    for k in range(len(torque) - 1, -1, -1):
        lam_omega += p.dt * lam_theta
        grad[k] += p.dt * lam_omega
        lam_theta -= p.dt * p.gravity * cos(theta[k + 1]) * lam_omega
        lam_omega *= 1 - p.dt * p.damping
    return cost, grad


def example():
    return np.random.default_rng(207).normal(2, 2, 40), (0.9, 1.5)
