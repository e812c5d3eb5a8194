import math

CASES = [2, 5, 11, 24, 49, 88, 120, 131, 104, 66, 37, 19]


def cost_and_grad(params, N):
    beta, gamma, i0 = params
    s, i = N - i0, i0
    hist, nll = [], 0.0
    for k in CASES:
        esc = math.exp(-beta * i / N)
        new = s * (1 - esc)
        hist.append((s, i, esc, new, k))
        nll += new - k * math.log(new) + math.lgamma(k + 1)
        s, i = s - new, i * (1 - gamma) + new
    ls = li = gb = gg = 0.0
    for s, i, esc, new, k in hist[::-1]:
        ln = 1 - k / new - ls + li
        gb += ln * s * esc * i / N
        gg -= li * i
        ls, li = ls + ln * (1 - esc), li * (1 - gamma) + ln * s * esc * beta / N
    return nll, [gb, gg, li - ls]


def example():
    return [1.5, 0.45, 2.0], 763
