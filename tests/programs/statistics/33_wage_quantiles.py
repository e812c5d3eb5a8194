"""Several conditional quantiles of the hourly wage, fitted together."""
import numpy as np

TAUS = (0.1, 0.5, 0.9)


def cost_and_grad(params, X, wage):
    total = 0.0
    grads = []
    for tau, (intercept, slope) in zip(TAUS, params):
        u = wage - intercept - X.dot(slope)
        tilt = tau - (u < 0)
        total += float(np.mean(u * tilt))
        grads.append((-float(tilt.mean()), -X.T.dot(tilt) / len(u)))
    return total, grads


def example():
    rs = np.random.RandomState(7)
    X = np.column_stack([rs.randint(8, 18, 48), rs.randint(0, 2, 48)]).astype(float)
    wage = 3 + X @ [1.0, 2.0] + rs.randint(-3, 4, 48)
    return [(a, np.array([1.0, 2.0])) for a in (1.0, 3.0, 5.0)], X, wage
