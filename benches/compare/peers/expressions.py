"""The problems for libraries that fuse an elementwise expression and leave its reductions to NumPy or CuPy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from .in_place import InPlace, Solution, neighbours
from .problem import Array, Call, Problem

# These have no elementwise part to fuse.
SINGLE_CALLS = ("matrix_vector", "vector_matrix", "matrix_product", "cumsum", "sort", "top_k", "histogram")


def in_order(*calls: Call) -> Call:
    def call() -> None:
        for each in calls:
            each()

    return call


class Expressions(InPlace, ABC):
    @classmethod
    def solves(cls, problem: Problem) -> bool:
        return super().solves(problem) and problem.formula not in SINGLE_CALLS

    @abstractmethod
    def compile(self, expression: str, operands: Iterable[str]) -> Callable[..., object]:
        """A function of the output and then the operands."""

    def bind(self, output: Array, expression: str, **operands: Any) -> Call:
        arrays = [self.xp.asarray(operand, self.problem.dtype) for operand in operands.values()]
        function = self.compile(expression, operands)
        return lambda: function(output, *arrays)

    def add_multiple(self, y: Array) -> Callable[[Array, Array, Array], object]:
        function = self.compile("base + factor * x", ["base", "factor", "x"])
        return lambda base, factor, x: function(y, base, factor, x)

    def scale_and_add(self, factor: Callable[[], Array], c: Array, d: Array) -> Solution:
        y = self.blank()
        set_y = self.add_multiple(y)
        return lambda: set_y(d, factor(), c), y

    def softmax(self, x: Array) -> Solution:
        y, s = self.blank(), x[..., :1].copy()
        call = in_order(
            lambda: x.max(axis=-1, keepdims=True, out=s),
            self.bind(y, "exp(x - s)", x=x, s=s),
            lambda: y.sum(axis=-1, keepdims=True, out=s),
            self.bind(y, "y / s", y=y, s=s),
        )
        return call, y

    def layer_norm(self, x: Array, gain: Array, bias: Array) -> Solution:
        xp, y, s, width = self.xp, self.blank(), x[:, :1].copy(), x.shape[1]
        call = in_order(
            lambda: xp.divide(x.sum(axis=1, keepdims=True), width, s),
            self.bind(y, "x - s", x=x, s=s),
            lambda: xp.power(xp.einsum("ij,ij->i", y, y)[:, None] / width + self.k.epsilon, -0.5, s),
            self.bind(y, "y * s * gain + bias", y=y, s=s, gain=gain, bias=bias),
        )
        return call, y

    def adam(self, g: Array, m: Array, v: Array, p: Array) -> Solution:
        k = self.k
        call = in_order(
            self.bind(m, "a * m + b * g", m=m, g=g, a=k.beta1, b=1 - k.beta1),
            self.bind(v, "a * v + b * g * g", v=v, g=g, a=k.beta2, b=1 - k.beta2),
            self.bind(p, "p - a * m / (sqrt(v) + b)", p=p, m=m, v=v, a=k.learning_rate, b=k.epsilon),
        )
        return call, p

    def black_scholes(self, spot: Array, strike: Array, years: Array) -> Solution:
        k, d1, d2 = self.k, self.blank(), self.blank()
        option = {"s": spot, "x": strike, "t": years}
        call = in_order(
            self.bind(d1, "(log(s / x) + a * t) / (b * sqrt(t))", **option, a=k.drift, b=k.volatility),
            self.bind(d2, "d1 - b * sqrt(t)", d1=d1, t=years, b=k.volatility),
            # numexpr has no error function.
            lambda: (self.special.ndtr(d1, d1), self.special.ndtr(d2, d2)),
            self.bind(d1, "s * d1 - x * exp(a * t) * d2", **option, d1=d1, d2=d2, a=-k.interest),
        )
        return call, d1

    def relax(self, u: Array, new: Array, change: Array) -> Call:
        around = dict(zip("abcd", neighbours(u), strict=True))
        return in_order(
            self.bind(new, "share * (a + b + c + d)", share=0.25, **around),
            self.bind(change, "abs(after - before)", after=new, before=u[1:-1, 1:-1]),
        )
