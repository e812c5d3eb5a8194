"""A forward and backward pair, turned into a cost and its gradient."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from compare.errors import BadInput
from compare.verification.errors import users_error
from compare.verification.parameters import GRADIENT_KEYS
from compare.verification.recording.tape import flatten, map_nested
from compare.verification.surroundings import Surroundings

_SEED = 0x5EED_D0D0  # one that the inputs were not drawn with: dout equal to x would hide mistakes


class Layer:
    """The cost is Σ out ⊙ dout for a fixed random dout, so its gradient is what `backward(dout, cache)` should give."""

    def __init__(self, forward: Callable[..., Any], backward: Callable[..., Any], inputs: Sequence[Any]) -> None:
        self.forward, self.backward, self.inputs = forward, backward, list(inputs)
        self.names = _input_names(forward, len(inputs))
        surroundings = Surroundings(forward, backward, self.inputs)
        try:
            out, cache = _as_pair(forward(*inputs))
            self.dout = map_nested(_random_like(np.random.default_rng(_SEED)), out)
            grads = self._listed(backward(map_nested(np.copy, self.dout), cache))
        except BadInput:
            raise
        except Exception as error:
            raise users_error(error, "The layer") from error
        finally:
            surroundings.restore(everything=True)
        self.owners = self._owners(len(grads))
        pairs = zip(self.owners, grads, strict=True)
        self.params = {self.names[i]: inputs[i] for i, grad in pairs if grad is not None}
        if not self.params:
            raise BadInput("backward returned no gradient; it must return one per input of forward, in order.")
        named = zip(self.names, inputs, strict=True)
        self.unchecked = [name for name, x in named if name not in self.params and _has_floats(x, 1)]

    def cost_and_grad(self, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        out, cache = self.forward(*[params.get(name, x) for name, x in zip(self.names, self.inputs, strict=True)])
        cost = sum((part * weights).sum() for part, weights in zip(flatten(out), flatten(self.dout), strict=True))
        grads = self._listed(self.backward(map_nested(lambda weights: weights.copy(), self.dout), cache))
        return cost, {self.names[i]: grad for i, grad in zip(self.owners, grads, strict=True)}

    def _listed(self, grads: Any) -> list[Any]:
        if isinstance(grads, dict) and not any(isinstance(x, dict) and _has_floats(x, 1) for x in self.inputs[:1]):
            wanted = {form.format(name).lower(): name for name in self.names for form in GRADIENT_KEYS}
            unknown = [key for key in grads if str(key).lower() not in wanted]
            if unknown:
                raise BadInput(f"backward returned the key {unknown[0]!r}, but forward's inputs are {self.names}.")
            named = {key if key in self.names else wanted[str(key).lower()]: grad for key, grad in grads.items()}
            return [named.get(name) for name in self.names]
        is_one_container = len(self.inputs) == 1 and isinstance(self.inputs[0], list | tuple)
        return list(grads) if isinstance(grads, tuple | list) and not is_one_container else [grads]

    def _owners(self, count: int) -> list[int]:
        """The input that each returned gradient belongs to."""
        if count == len(self.inputs):
            return list(range(count))
        for least_rank in (1, 0):  # plain floats are usually settings, such as eps
            owners = [i for i, x in enumerate(self.inputs) if _has_floats(x, least_rank)]
            if count <= len(owners):
                return owners[:count]
        raise BadInput(
            f"backward returned {count} gradients, but forward got {len(owners)} floating-point inputs. "
            "Return one per input, in order."
        )


def _has_floats(item: Any, least_rank: int) -> bool:
    parts = [part for part in flatten(item) if isinstance(part, float) or hasattr(part, "dtype")]
    return any(np.ndim(part) >= least_rank and np.asarray(part).dtype.kind == "f" for part in parts)


def _random_like(rng: np.random.Generator) -> Callable[[Any], np.ndarray]:
    def draw(out: Any) -> np.ndarray:
        if np.asarray(out).dtype.kind != "f":
            raise BadInput(f"forward's output must be real floats, but it is of type {np.asarray(out).dtype}.")
        return np.asarray(rng.normal(size=np.shape(out)), np.asarray(out).dtype)

    return draw


def _as_pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise BadInput(f"forward must return (out, cache), but it returned a {type(result).__name__}.")
    return result[0], result[1]


def _input_names(forward: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(forward).parameters.values()
    except (TypeError, ValueError):
        return [str(i) for i in range(count)]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else str(i) for i in range(count)]
