"""The problems as pure functions, for the libraries that trace and compile them."""

import math
from collections.abc import Callable
from typing import Any

from .in_place import neighbours
from .problem import Array, Problem

Arrays = tuple[Array, ...]
ROOT_HALF = math.sqrt(0.5)


class Formulas:
    """Each work gives one new array, but for Adam, which gives new values for its last three inputs."""

    def __init__(self, problem: Problem, xp: Any, erf: Callable[[Array], Array]) -> None:
        self.k, self.width, self.xp, self.erf = problem.constants, problem.shape[-1], xp, erf

    def dot(self, a: Array, b: Array, c: Array, d: Array) -> Arrays:
        return self.sum(a * b, c, d)

    def sum(self, a: Array, c: Array, d: Array) -> Arrays:
        return (self.xp.sum(a) * c + d,)

    def trace(self, m: Array, c: Array, d: Array) -> Arrays:
        return self.sum(m.diagonal(), c, d)

    def softmax(self, x: Array) -> Arrays:
        e = self.xp.exp(x - self.xp.amax(x))
        return (e / self.xp.sum(e),)

    def row_softmax(self, x: Array) -> Arrays:
        e = self.xp.exp(x - self.xp.amax(x, 1)[:, None])
        return (e / self.xp.sum(e, 1)[:, None],)

    def layer_norm(self, x: Array, gain: Array, bias: Array) -> Arrays:
        centred = x - (self.xp.sum(x, 1) / self.width)[:, None]
        factor = 1 / self.xp.sqrt(self.xp.sum(centred * centred, 1) / self.width + self.k.epsilon)
        return (centred * factor[:, None] * gain + bias,)

    def rms_norm(self, x: Array, gain: Array) -> Arrays:
        factor = 1 / self.xp.sqrt(self.xp.sum(x * x, 1) / self.width + self.k.epsilon)
        return (x * factor[:, None] * gain,)

    def matrix_vector(self, m: Array, x: Array) -> Arrays:
        return (m @ x,)

    def vector_matrix(self, x: Array, m: Array) -> Arrays:
        return (x @ m,)

    def matrix_product(self, a: Array, b: Array) -> Arrays:
        return (a @ b,)

    def cumsum(self, x: Array) -> Arrays:
        return (self.xp.cumsum(x, 0),)

    def adam(self, g: Array, m: Array, v: Array, p: Array) -> Arrays:
        k = self.k
        m, v = k.beta1 * m + (1 - k.beta1) * g, k.beta2 * v + (1 - k.beta2) * g * g
        return m, v, p - k.learning_rate * m / (self.xp.sqrt(v) + k.epsilon)

    def normal(self, x: Array) -> Array:
        return 0.5 + 0.5 * self.erf(x * ROOT_HALF)

    def black_scholes(self, spot: Array, strike: Array, years: Array) -> Arrays:
        spread = self.k.volatility * self.xp.sqrt(years)
        d1 = (self.xp.log(spot / strike) + self.k.drift * years) / spread
        return (spot * self.normal(d1) - strike * self.xp.exp(-self.k.interest * years) * self.normal(d1 - spread),)

    def cg_step(self, q: Array, x: Array, r: Array, p: Array, residual: Array) -> Arrays:
        """`q` is the matrix times `p`. Gives the next `x, r, p, residual`."""
        alpha = residual / self.xp.sum(p * q)
        r = r - alpha * q
        after = self.xp.sum(r * r)
        return x + alpha * p, r, r + after / residual * p, after

    def heat_step(self, u: Array) -> Arrays:
        """Gives the next inside of `u`, and its largest change."""
        up, down, left, right = neighbours(u)
        new = 0.25 * (up + down + left + right)
        return new, self.xp.amax(self.xp.abs(new - u[1:-1, 1:-1]))


def is_traced(problem: Problem) -> bool:
    return problem.is_among(Formulas) or problem.formula in ("cg", "heat")


def widened(formula: Callable[..., Arrays], cast: Callable[[Array, Any], Array], wide: Any) -> Callable[..., Arrays]:
    """Computes in the type `wide` and rounds only the result, as gpu-fuse does with `bf16`."""
    return lambda *arrays: (cast(formula(*[cast(array, wide) for array in arrays])[0], arrays[0].dtype),)


def split(problem: Problem, inputs: list[Array], blank: Callable[[], Array]) -> tuple[list[Array], list[Array]]:
    """The arrays that a formula only reads, and those that take its results, of which the last is the answer."""
    return (inputs[:1], inputs[1:]) if problem.work == "adam" else (inputs, [blank()])


def updating(problem: Problem, formula: Callable[..., Arrays]) -> Callable[..., Arrays]:
    """The formula as a function of both lists that `split` gives, one after the other."""
    return formula if problem.work == "adam" else lambda *arrays: formula(*arrays[:-1])


def storing(formula: Callable[..., Arrays]) -> Callable[..., None]:
    """A function that writes the formula's results over its last arguments."""

    def store(*arrays: Array) -> None:
        results = formula(*arrays)
        for k, result in enumerate(results):
            arrays[k - len(results)][...] = result

    return store
