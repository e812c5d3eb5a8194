"""Tune a PI speed loop with a torque limit, by forward sensitivities."""
import math

import numpy as np


def cost_and_grad(gains, setpoint, limit, steps):
    kp, ki, kb = gains
    dt = 0.05
    w, acc = 1.0, 0.0
    dw, dacc = np.zeros(3), np.zeros(3)
    J, dJ = 0.0, np.zeros(3)
    for _ in range(steps):
        e = setpoint - w
        acc += dt * e
        dacc = dacc - dt * dw
        torque = kp * e + ki * acc
        dtorque = np.array([e, acc, 0.0]) - kp * dw + ki * dacc
        if abs(torque) > limit:
            torque, dtorque = math.copysign(limit, torque), np.zeros(3)
        friction = 0.3 * math.tanh(kb * w)
        dfriction = 0.3 / math.cosh(kb * w) ** 2 * (kb * dw + np.array([0.0, 0.0, w]))
        dw = dw + dt * (dtorque - dfriction - 0.1 * dw)
        w += dt * (torque - friction - 0.1 * w)
        J += dt * (setpoint - w) ** 2
        dJ -= 2 * dt * (setpoint - w) * dw
    return J, list(dJ)


def example():
    return [3.0, 1.2, 13.0], 4.0, 2.0, 80
