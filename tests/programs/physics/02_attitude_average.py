"""Weighted chordal mean of star-tracker attitudes."""
import math
import random


def dot(a, b):
    return math.fsum(x * y for x, y in zip(a, b))


def cost_and_grad(q, readings, weights):
    norm = math.sqrt(dot(q, q))
    unit = [c / norm for c in q]
    cost, g = 0.0, [0.0] * 4
    for reading, w in zip(readings, weights):
        c = dot(unit, reading)
        cost += w * (1 - c * c)
        g = [gi - 2 * w * c * ri for gi, ri in zip(g, reading)]
    radial = dot(g, unit)
    return cost, [gi - radial * ui for gi, ui in zip(g, unit)]


def example():
    rnd = random.Random(206)
    readings = []
    for _ in range(6):
        raw = [rnd.gauss(m, 0.1) for m in (0.8, 0.1, -0.5, 0.3)]
        readings.append([c / math.hypot(*raw) for c in raw])
    return [0.923880, 0.0, -0.270598, 0.270598], readings, [rnd.uniform(0.5, 2) for _ in readings]
