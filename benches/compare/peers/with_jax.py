"""JAX: each call is one `jit`, with `while_loop` for the loops."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import sparse

from . import FITTING, fitting
from .formulas import Arrays, Formulas, is_traced, split, updating, widened
from .problem import Array, Case, Problem, Variants

VERSION = jax.__version__
# On the CPU, handing a call to another thread only adds to its time.
jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.config.update("jax_bcoo_cusparse_lowering", True)


def iterate(problem: Problem, step: Callable[..., Arrays], *state: Array) -> Array:
    """Steps until the last of the state has converged, and gives the first."""

    def unfinished(carried: Arrays) -> Array:
        return (carried[0] < problem.steps) & ~(carried[-1] < problem.constants.converged)

    return jax.lax.while_loop(unfinished, lambda carried: (carried[0] + 1, *step(*carried[1:])), (0, *state))[1]


def jitted(function: Callable[..., Arrays], read: list[Array], written: list[Array], donate: bool) -> Case:
    """`function` takes both lists, and gives new values for the second."""
    donated, state = tuple(range(len(read), len(read) + len(written))) if donate else (), tuple(written)
    compiled = jax.jit(function, donate_argnums=donated, keep_unused=donate)

    def call() -> None:
        nonlocal state
        state = compiled(*read, *state)

    return Case(call, lambda: state[-1], lambda: state[-1].block_until_ready())


def straight(problem: Problem, formula: Callable[..., Arrays], donate: bool) -> Case:
    read, written = split(problem, problem.inputs(jnp), lambda: jnp.full(problem.shape, jnp.nan, problem.dtype))
    return jitted(updating(problem, formula), read, written, donate)


def cg(problem: Problem, formulas: Formulas, by_segments: bool) -> Case:
    values, columns, offsets, b = problem.inputs(jnp)
    if by_segments:
        offsets = jnp.asarray(np.repeat(np.arange(len(b), dtype=np.int32), np.diff(offsets)))

    def solve(values: Array, columns: Array, rows: Array, b: Array, x: Array) -> Arrays:
        def multiply(p: Array) -> Array:
            if not by_segments:
                return sparse.BCSR((values, columns, rows), shape=(len(b), len(b)), indices_sorted=True) @ p
            terms = values * p.at[columns].get(mode="promise_in_bounds")
            return jax.ops.segment_sum(terms, rows, len(b), indices_are_sorted=True, mode="promise_in_bounds")

        def step(x: Array, r: Array, p: Array, residual: Array) -> Arrays:
            return formulas.cg_step(multiply(p), x, r, p, residual)

        return (iterate(problem, step, jnp.zeros_like(x), b, b, jnp.sum(b * b)),)

    return jitted(solve, [values, columns, offsets, b], [jnp.zeros_like(b)], donate=True)


def heat(problem: Problem, formulas: Formulas) -> Case:
    def step(u: Array, _: Array) -> Arrays:
        new, change = formulas.heat_step(u)
        return u.at[1:-1, 1:-1].set(new), change

    return jitted(lambda u: (iterate(problem, step, u, jnp.float32(jnp.inf)),), [], problem.inputs(jnp), donate=True)


def fitted(problem: Problem, unroll: bool) -> Case:
    function = partial(problem.method_of(fitting), problem.steps, unroll)
    return jitted(function, problem.inputs(jnp), [jnp.zeros(problem.shape, problem.dtype)], donate=False)


def variants(problem: Problem, platform: str) -> Variants:
    if jax.default_backend() != platform:
        raise SystemExit(f"missing: JAX runs on the {jax.default_backend()}, not the {platform}")
    if not is_traced(problem) and problem.formula not in FITTING:
        return {}
    # The others do not round a product's factors to TF32.
    jax.config.update("jax_default_matmul_precision", "highest")
    jax.config.update("jax_enable_x64", problem.dtype == "float64")
    if problem.formula in FITTING:
        return {"loops": partial(fitted, problem, False), "unrolled": partial(fitted, problem, True)}
    formulas = Formulas(problem, jnp, jax.lax.erf)
    if problem.formula == "cg":
        return {"BCSR": partial(cg, problem, formulas, False), "segment_sum": partial(cg, problem, formulas, True)}
    if problem.work == "heat":
        return {"donated": partial(heat, problem, formulas)}
    formula = problem.method_of(formulas)
    if problem.dtype == "bfloat16":
        formula = widened(formula, jnp.astype, jnp.float32)
    ways: Variants = {"donated": partial(straight, problem, formula, True)}
    ways["new result"] = partial(straight, problem, formula, False)
    if problem.work == "dot":
        ways["jnp.dot"] = partial(straight, problem, lambda a, b, c, d: (a @ b * c + d,), True)
    if problem.work == "matrix-vector":
        ways["sum of products"] = partial(straight, problem, lambda m, x: (jnp.sum(m * x, 1),), True)
    if problem.work == "vector-matrix":
        ways["sum of products"] = partial(straight, problem, lambda x, m: (jnp.sum(x[:, None] * m, 0),), True)
    return ways


on_cpu = partial(variants, platform="cpu")
on_gpu = partial(variants, platform="gpu")
