import numpy as np

# link: free-flow time, capacity (thousand vehicles an hour)
LINKS = {"ab": (4, 2.0), "ac": (6, 3.0), "bc": (1, 1.05), "bd": (7, 2.5), "cd": (3, 4.0), "ad": (12, 2.0)}
ROUTES = [("ab", "bd"), ("ac", "cd"), ("ab", "bc", "cd"), ("ad",)]


def cost_and_grad(flow):
    total, marginal = 0.0, {}
    for name, (t0, cap) in LINKS.items():
        v = sum(f for f, route in zip(flow, ROUTES) if name in route)
        total += t0 * v * (1 + 0.15 * pow(v / cap, 4))
        marginal[name] = t0 * (1 + 0.75 * pow(v / cap, 4))
        if v > cap:
            total += 5 * (v / cap - 1) ** 2
            marginal[name] += 10 * (v / cap - 1)
    return total, np.array([sum(marginal[name] for name in route) for route in ROUTES])


def example():
    return (np.array([0.7, 1.9, 1.15, 0.8]),)
