"""The gradient workload: one cost and gradient of a sigmoid network with one-vs-all outputs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

import jax_impl
import manual_bp
from compare.bench import peers
from compare.bench.problem import Problem
from compare.bench.timing import Contender, Timing, measure
from jax_impl.devices import find_device, precision_of
from manual_bp.backprop import backpropagate

SIZES = [((64, 32, 10), 200), ((400, 25, 10), 5000), ((784, 1024, 1024, 10), 2048)]

_hand_under_jit = jax.jit(backpropagate, static_argnums=(4, 5))


def time_gradient(problem: Problem, devices: Sequence[str], rounds: int, with_peers: bool) -> list[Timing]:
    """Our contenders on each device and, if asked, the peers that are installed."""
    check = _checker(problem)
    with precision_of(problem.X.dtype), jax_impl.exact_products():
        contenders = [contender for device in devices for contender in _ours(problem, device)]
        missing = []
        for name, device, build in _others(problem, devices) if with_peers else []:
            try:
                contenders.append(build())
            except ImportError as error:
                missing.append(Timing(name, "peer", device, "missing", str(error)))
        return measure(contenders, check, rounds) + missing


def _ours(problem: Problem, device: str) -> list[Contender]:
    thetas, X, Y = jax.device_put(problem[:3], find_device(device))

    def compiled(name: str, call: Callable[[], Any]) -> Contender:
        def wait() -> Any:
            J, grads = call()
            return J.block_until_ready(), grads  # all results of one program become ready together

        return Contender(name, "ours", device, wait, compiles=True)

    place = None if find_device(device) == jax.devices()[0] else device
    in_numpy = Contender("by hand, NumPy", "ours", device, partial(manual_bp.cost_and_grad, *problem))
    return [
        *([in_numpy] if device == "cpu" else []),
        compiled("by hand, jit", partial(_hand_under_jit, thetas, X, Y, problem.lam, "sigmoid", "one_vs_all")),
        compiled("autodiff, jit", partial(jax_impl.cost_and_grad, thetas, X, Y, problem.lam)),
        Contender("autodiff, NumPy inputs", "ours", device, partial(jax_impl.cost_and_grad, *problem, device=place)),
    ]


def _others(problem: Problem, devices: Sequence[str]) -> list[tuple[str, str, Callable[[], Contender]]]:
    others: list[tuple[str, str, Callable[[], Contender]]] = [
        ("PyTorch autograd", device, partial(peers.pytorch, problem, device)) for device in devices
    ]
    if "cpu" in devices:
        others.append(("scikit-learn", "cpu", partial(peers.scikit_learn, problem)))
        others.append(("bare matrix products", "cpu", partial(peers.bare_products, problem)))
    return others


def _checker(problem: Problem) -> Callable[[Any], str]:
    J, grads = manual_bp.cost_and_grad(problem.thetas, problem.X.astype(np.float64), problem.Y, problem.lam)
    tolerance = float(np.sqrt(np.finfo(problem.X.dtype).eps))

    def check(result: Any) -> str:
        pairs = zip([J, *grads], [result[0], *result[1]], strict=True)
        worst = np.max([manual_bp.relative_difference(expected, got) for expected, got in pairs])
        return "" if worst <= tolerance else f"off by {worst:.1e} from the float64 result"

    return check
