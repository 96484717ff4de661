"""CuPy, plain and with `cupy.fuse`."""

from collections.abc import Callable, Iterable
from functools import partial

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.special

from .expressions import Expressions
from .formulas import Formulas, split, storing, updating
from .in_place import InPlace
from .problem import Array, Case, Problem, Variants

VERSION = cupy.__version__
LIBRARIES = cupy, cupyx.scipy.special, cupyx.scipy.sparse
WAITING = {"wait": cupy.cuda.runtime.deviceSynchronize, "to_host": cupy.asnumpy}
release_memory = cupy.get_default_memory_pool().free_all_blocks


class FusedMaps(Expressions):
    def compile(self, expression: str, operands: Iterable[str]) -> Callable[..., object]:
        formula = eval(f"lambda {', '.join(operands)}: {expression}", dict(vars(cupy)))

        def store(output: Array, *arrays: Array) -> None:
            output[...] = formula(*arrays)

        function: Callable[..., object] = cupy.fuse(store)
        return function


def whole(problem: Problem) -> Case:
    formulas, inputs = Formulas(problem, cupy, cupyx.scipy.special.erf), problem.inputs(cupy)
    formula = problem.method_of(formulas)
    if problem.work == "trace":
        # `diagonal` cannot be fused, but it is only a view.
        formula, inputs[0] = formulas.sum, inputs[0].diagonal()
    read, written = split(problem, inputs, InPlace(problem, *LIBRARIES).blank)
    function = cupy.fuse(storing(updating(problem, formula)))
    return Case(partial(function, *read, *written), lambda: written[-1], **WAITING)


def plain(problem: Problem) -> Variants:
    return {"out=": partial(InPlace(problem, *LIBRARIES).case, **WAITING)} if InPlace.solves(problem) else {}


def fused(problem: Problem) -> Variants:
    if not FusedMaps.solves(problem):
        return {}
    maps: Variants = {"maps only": partial(FusedMaps(problem, *LIBRARIES).case, **WAITING)}
    return maps if problem.formula in ("cg", "heat") else maps | {"reductions too": partial(whole, problem)}
