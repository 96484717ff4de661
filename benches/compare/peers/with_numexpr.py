"""numexpr, with its expressions compiled ahead of the calls."""

import os
from collections.abc import Callable, Iterable
from functools import partial

import numexpr
import numpy as np
import scipy.sparse
import scipy.special

from .expressions import Expressions
from .problem import Case, Problem, Variants

VERSION = numexpr.__version__


class Numexpr(Expressions):
    def compile(self, expression: str, operands: Iterable[str]) -> Callable[..., object]:
        # To numexpr, `float` is single precision.
        kind = np.float64 if self.problem.dtype == "float64" else float
        program = numexpr.NumExpr(expression, [(name, kind) for name in operands])
        return lambda output, *arrays: program(*arrays, out=output, ex_uses_vml=numexpr.use_vml)


def variants(problem: Problem) -> Variants:
    def set_up(threads: int) -> Case:
        numexpr.set_num_threads(min(threads, numexpr.MAX_THREADS))
        return Numexpr(problem, np, scipy.special, scipy.sparse).case()

    if not Numexpr.solves(problem):
        return {}
    return {"threads": partial(set_up, os.cpu_count() or 1), "serial": partial(set_up, 1)}
