"""Bradley-Terry ratings with a home advantage and a vague prior."""
import numpy as np
from scipy.special import expit

PRIOR_SD = 1000.0
TEAMS = 8
_rng = np.random.default_rng(93)
HOME, AWAY = np.nonzero(~np.eye(TEAMS, dtype=bool))
PLAYED = _rng.integers(2, 7, size=HOME.size)
WON = _rng.binomial(PLAYED, 0.58)


def cost_and_grad(params):
    skill = params["skill"]
    edge = skill[HOME] - skill[AWAY] + params["home"]
    logpost = np.sum(WON * edge - PLAYED * np.logaddexp(0, edge))
    logpost -= 0.5 * np.sum((skill / PRIOR_SD) ** 2)

    surprise = WON - PLAYED * expit(edge)
    score = -skill / PRIOR_SD ** 2
    np.add.at(score, HOME, surprise)
    np.add.at(score, AWAY, -surprise)
    return -logpost, {"skill": -score, "home": -surprise.sum()}


def example():
    return ({"skill": 0.7 * np.random.default_rng(94).normal(size=TEAMS), "home": 0.2},)
