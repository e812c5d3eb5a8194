"""Choose an initial state so that a low satellite reaches a target point."""
import numpy as np
from numpy.linalg import norm

MU = 3.986004418e14
DRAG = 2.5e-12  # half of density * Cd * area / mass, per metre


def cost_and_grad(state, target, dt, steps):
    r, v = state["r0"], state["v0"]
    tape = []
    for _ in range(steps):
        tape.append((r, v))
        gravity = -MU * r / norm(r) ** 3
        v = v + dt * (gravity - DRAG * norm(v) * v)
        r = r + dt * v
    miss = (r - target) / 1e3

    lr, lv = miss / 1e3, np.zeros(3)
    while tape:
        r, v = tape.pop()
        la = dt * (lv + dt * lr)
        lv = lv + dt * lr
        lr = lr - MU / norm(r) ** 3 * (la - 3 * r * (r @ la) / (r @ r))
    return 0.5 * miss @ miss, {"r0": lr, "v0": lv}


def example():
    state = {"r0": np.array([6.578e6, 1.0e5, -4.0e4]), "v0": np.array([-90.0, 6100.0, 4830.0])}
    return state, np.array([5.4e6, 2.9e6, 2.3e6]), 10.0, 50
