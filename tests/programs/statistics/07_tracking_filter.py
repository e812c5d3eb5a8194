"""Kalman filter likelihood with missing observations, differentiated in reverse."""
import numpy as np


class StateSpace:
    def __init__(self, params):
        self.F, self.h = params["F"], params["h"]
        self.q, self.r = np.exp(params["log_q"]), np.exp(params["log_r"])
        self.steps = []

    def filter(self, ys):
        m, P, nll = np.zeros(len(self.h)), np.eye(len(self.h)), 0.0
        for y in ys:
            update = None
            if not np.isnan(y):
                k = P @ self.h
                s, v = self.h @ k + self.r, y - self.h @ m
                update = m, P, k, s, v
                nll += 0.5 * (np.log(s) + v * v / s)
                m, P = m + k * v / s, P - np.outer(k, k) / s
            self.steps.append((m, P, update))
            m, P = self.F @ m, self.F @ P @ self.F.T + np.diag(self.q)
        return nll

    def score(self):
        F, h = self.F, self.h
        dF, dP = np.zeros_like(F), np.zeros_like(F)
        dm, dh, dq = np.zeros((3, len(h)))
        dr = 0.0
        for m, P, update in reversed(self.steps):
            dq += np.diag(dP)
            dF += np.outer(dm, m) + (dP + dP.T) @ F @ P
            dm, dP = F.T @ dm, F.T @ dP @ F
            if update is not None:
                m, P, k, s, v = update
                dv = (v + dm @ k) / s
                ds = 0.5 / s + (k @ dP @ k - 0.5 * v * v - v * (dm @ k)) / s ** 2
                dk = (dm * v - (dP + dP.T) @ k) / s + ds * h
                dr += ds
                dh += ds * k - dv * m + P.T @ dk
                dm, dP = dm - dv * h, dP + np.outer(dk, h)
        return {"F": dF, "h": dh, "log_q": dq * self.q, "log_r": dr * self.r}


def cost_and_grad(params, ys):
    model = StateSpace(params)
    return model.filter(ys), model.score()


def example():
    rng = np.random.default_rng(14)
    ys = np.cumsum(rng.normal(size=20))
    ys[[4, 5, 13]] = np.nan
    F = np.array([[0.9, 0.4], [-0.1, 0.7]])
    return {"F": F, "h": np.array([1.0, 0.2]), "log_q": np.array([-1.0, -2.0]), "log_r": -0.5}, ys
