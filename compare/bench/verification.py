"""The verification workload: every entry of a gradient checked by `verify`, and by central differences."""

import time

import manual_bp
from compare.bench.problem import Problem
from compare.bench.timing import Timing
from compare.verification.api import verify


def time_verification(problem: Problem) -> list[Timing]:
    """One cold run of each, since that is how a check is used."""
    checks = [
        ("compare.verify", "ours", lambda: verify(manual_bp.cost_and_grad, *problem).verdict == "agree"),
        ("central differences", "peer", lambda: max(manual_bp.check_gradient(*problem)) < 1e-6),
    ]
    timings = []
    for name, role, agrees in checks:
        start = time.perf_counter()
        if agrees():
            timings.append(Timing(name, role, "cpu", samples=[time.perf_counter() - start]))
        else:
            timings.append(Timing(name, role, "cpu", "wrong", "it rejects a right gradient"))
    return timings
