import numpy as np


def cost_and_grad(params, obs, dt):
    a, b, c, d = params["rates"]
    path = [np.asarray(params["start"])]
    for _ in obs[1:]:
        x, y = path[-1]
        path.append(np.array([x + dt * x * (a - b * y), y + dt * y * (d * x - c)]))
    path = np.vstack(path)
    miss = np.log(path / obs)
    src = miss / path
    lx, ly = src[-1]
    g = np.zeros(4)
    for (x, y), (sx, sy) in zip(path[-2::-1], src[-2::-1]):
        g += dt * np.array([lx * x, -lx * x * y, -ly * y, ly * x * y])
        lx, ly = (sx + lx * (1 + dt * (a - b * y)) + ly * dt * d * y,
                  sy + ly * (1 + dt * (d * x - c)) - lx * dt * b * x)
    return 0.5 * np.square(miss).sum(), {"rates": g, "start": np.array([lx, ly])}


def example():
    obs = np.random.default_rng(1926).lognormal([3.6, 1.6], 0.2, (25, 2))
    return {"rates": np.array([0.55, 0.028, 0.8, 0.024]), "start": np.array([30.0, 4.0])}, obs, 0.05
