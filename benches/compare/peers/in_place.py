"""The problems in NumPy's vocabulary, which CuPy shares, with large results written in place.

Each method takes the inputs, and gives the call and the array that it leaves its answer in.
"""

from collections.abc import Callable
from typing import Any

from .problem import Array, Call, Case, Problem

Solution = tuple[Call, Array]


def neighbours(u: Array) -> tuple[Array, Array, Array, Array]:
    return u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]


class InPlace:
    def __init__(self, problem: Problem, xp: Any, special: Any, sparse: Any) -> None:
        self.problem, self.k, self.xp, self.special, self.sparse = problem, problem.constants, xp, special, sparse

    @classmethod
    def solves(cls, problem: Problem) -> bool:
        return problem.dtype != "bfloat16" and problem.is_among(cls)

    def case(self, **waiting: Any) -> Case:
        call, output = self.problem.method_of(self)(*self.problem.inputs(self.xp))
        return Case(call, lambda: output, **waiting)

    def blank(self) -> Array:
        return self.xp.full(self.problem.shape, float("nan"), self.problem.dtype)

    def scale_and_add(self, factor: Callable[[], Array], c: Array, d: Array) -> Solution:
        y, multiply, add = self.blank(), self.xp.multiply, self.xp.add
        return lambda: add(multiply(c, factor(), y), d, y), y

    def dot(self, a: Array, b: Array, c: Array, d: Array) -> Solution:
        return self.scale_and_add(lambda: a.dot(b), c, d)

    def sum(self, a: Array, c: Array, d: Array) -> Solution:
        return self.scale_and_add(a.sum, c, d)

    def trace(self, m: Array, c: Array, d: Array) -> Solution:
        return self.scale_and_add(m.trace, c, d)

    def softmax(self, x: Array) -> Solution:
        xp, y, along = self.xp, self.blank(), {"axis": 1, "keepdims": True} if x.ndim > 1 else {}

        def call() -> None:
            xp.exp(xp.subtract(x, x.max(**along), y), y)
            xp.divide(y, y.sum(**along), y)

        return call, y

    def row_softmax(self, x: Array) -> Solution:
        return self.softmax(x)

    def layer_norm(self, x: Array, gain: Array, bias: Array) -> Solution:
        xp, y, width = self.xp, self.blank(), x.shape[1]

        def call() -> None:
            xp.subtract(x, x.sum(axis=1, keepdims=True) / width, y)
            deviation = xp.sqrt(xp.einsum("ij,ij->i", y, y) / width + self.k.epsilon)
            xp.add(xp.multiply(xp.divide(y, deviation[:, None], y), gain, y), bias, y)

        return call, y

    def matrix_vector(self, m: Array, x: Array) -> Solution:
        y = self.blank()
        return lambda: self.xp.dot(m, x, y), y

    def vector_matrix(self, x: Array, m: Array) -> Solution:
        y = self.blank()
        return lambda: self.xp.dot(x, m, y), y

    def matrix_product(self, a: Array, b: Array) -> Solution:
        c = self.blank()
        return lambda: self.xp.dot(a, b, c), c

    def sort(self, x: Array) -> Solution:
        y = self.blank()

        def call() -> None:
            y[...] = x
            y.sort()

        return call, y

    def top_k(self, x: Array) -> Solution:
        xp, y = self.xp, self.blank()
        return lambda: xp.copyto(y, xp.sort(xp.partition(x, -len(y))[-len(y) :])[::-1]), y

    def histogram(self, x: Array) -> Solution:
        xp, y = self.xp, self.blank()
        return lambda: xp.copyto(y, xp.histogram(x, len(y), (0, 1))[0], casting="unsafe"), y

    def cumsum(self, x: Array) -> Solution:
        y = self.blank()
        return lambda: x.cumsum(out=y), y

    def adam(self, g: Array, m: Array, v: Array, p: Array) -> Solution:
        xp, k, t = self.xp, self.k, self.blank()

        def call() -> None:
            xp.add(xp.multiply(m, k.beta1, m), xp.multiply(g, 1 - k.beta1, t), m)
            xp.add(xp.multiply(v, k.beta2, v), xp.multiply(xp.square(g, t), 1 - k.beta2, t), v)
            xp.divide(m, xp.add(xp.sqrt(v, t), k.epsilon, t), t)
            xp.subtract(p, xp.multiply(t, k.learning_rate, t), p)

        return call, p

    def black_scholes(self, spot: Array, strike: Array, years: Array) -> Solution:
        xp, k, normal = self.xp, self.k, self.special.ndtr
        d1, d2, t = self.blank(), self.blank(), self.blank()

        def call() -> None:
            xp.add(xp.log(xp.divide(spot, strike, d1), d1), xp.multiply(years, k.drift, t), d1)
            xp.multiply(xp.sqrt(years, t), k.volatility, t)
            xp.subtract(xp.divide(d1, t, d1), t, d2)
            xp.multiply(xp.exp(xp.multiply(years, -k.interest, t), t), strike, t)
            xp.subtract(xp.multiply(normal(d1, d1), spot, d1), xp.multiply(normal(d2, d2), t, t), d1)

        return call, d1

    def add_multiple(self, y: Array) -> Callable[[Array, Array, Array], object]:
        """A function that sets `y` to `base + factor * x`."""
        t, multiply, add = self.blank(), self.xp.multiply, self.xp.add
        return lambda base, factor, x: add(base, multiply(x, factor, t), y)

    def cg(self, values: Array, columns: Array, offsets: Array, b: Array) -> Solution:
        matrix = self.sparse.csr_matrix((values, columns, offsets), shape=(len(b), len(b)))
        x, r, p = self.blank(), self.blank(), self.blank()
        set_x, set_r, set_p = map(self.add_multiple, (x, r, p))

        def call() -> None:
            x[...], r[...], p[...] = 0, b, b
            residual = r.dot(r)
            for _ in range(self.problem.steps):
                q = matrix @ p
                alpha = residual / p.dot(q)
                set_x(x, alpha, p)
                set_r(r, -alpha, q)
                before, residual = residual, r.dot(r)
                if float(residual) < self.k.converged:
                    break
                set_p(r, residual / before, p)

        return call, x

    def relax(self, u: Array, new: Array, change: Array) -> Call:
        """A call that sets `new` to the next inside of `u`, and `change` to how far that moved."""
        xp, (up, down, left, right), old = self.xp, neighbours(u), u[1:-1, 1:-1]

        def call() -> None:
            xp.multiply(xp.add(xp.add(xp.add(up, down, change), left, change), right, change), 0.25, new)
            xp.abs(xp.subtract(new, old, change), change)

        return call

    def heat(self, u: Array) -> Solution:
        other, change = u.copy(), u[1:-1, 1:-1].copy()
        # The number of steps is even, so the last one writes `u`.
        turns = self.relax(u, other[1:-1, 1:-1], change), self.relax(other, u[1:-1, 1:-1], change)

        def call() -> None:
            for step in range(self.problem.steps):
                turns[step % 2]()
                if float(change.max()) < self.k.converged:
                    break

        return call, u
