"""Fit a natural cubic spline of zero rates to coupon bond prices."""
import numpy as np
from scipy.interpolate import CubicSpline

TENORS = [0.0, 1.0, 2.0, 4.0, 7.0, 10.0]
BASIS = CubicSpline(TENORS, np.eye(len(TENORS)), bc_type="natural")


def cost_and_grad(rates, bonds):
    curve = CubicSpline(TENORS, rates, bc_type="natural")
    total, grad = 0.0, np.zeros(len(TENORS))
    for bond in bonds:
        t = np.arange(1, 2 * bond["years"] + 1) / 2
        cash = np.full(t.size, bond["coupon"] / 2)
        cash[-1] += 100
        pv = cash * np.exp(-curve(t) * t)
        miss = pv.sum() - bond["price"]
        total += miss ** 2 / bond["years"]
        grad -= 2 * miss / bond["years"] * (pv * t) @ BASIS(t)
    return total, grad


def example():
    rng = np.random.default_rng(119)
    bonds = [{"years": n, "coupon": rng.uniform(3, 5), "price": rng.uniform(97, 103)} for n in (1, 2, 3, 5, 7, 10)]
    return rng.uniform(0.03, 0.045, 6), bonds
