"""Numba: loops fused by hand, with fast maths, on all threads or on one."""

import math
import sys
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import prange
from numpy import float32

from .problem import Array, Case, Problem, Variants

VERSION = numba.__version__


def dot(a: Array, b: Array, c: Array, d: Array, y: Array) -> None:
    factor = float32(0)
    for i in prange(len(a)):
        factor += a[i] * b[i]
    for i in prange(len(y)):
        y[i] = factor * c[i] + d[i]


def sum(a: Array, c: Array, d: Array, y: Array) -> None:
    factor = float32(0)
    for i in prange(len(a)):
        factor += a[i]
    for i in prange(len(y)):
        y[i] = factor * c[i] + d[i]


def trace(m: Array, c: Array, d: Array, y: Array) -> None:
    factor = float32(0)
    for k in range(len(m)):
        factor += m[k, k]
    for i in prange(len(y)):
        y[i] = factor * c[i] + d[i]


def softmax(x: Array, y: Array) -> None:
    most, total = x[0], float32(0)
    for i in prange(len(x)):
        most = max(most, x[i])
    for i in prange(len(x)):
        e = np.exp(x[i] - most)
        y[i] = e
        total += e
    for i in prange(len(x)):
        y[i] /= total


def row_softmax(x: Array, y: Array) -> None:
    for i in prange(len(x)):
        most, total = x[i, 0], float32(0)
        for j in range(x.shape[1]):
            most = max(most, x[i, j])
        for j in range(x.shape[1]):
            y[i, j] = np.exp(x[i, j] - most)
            total += y[i, j]
        for j in range(x.shape[1]):
            y[i, j] /= total


def layer_norm(x: Array, gain: Array, bias: Array, y: Array, epsilon: float32) -> None:
    width = x.shape[1]
    for i in prange(len(x)):
        total, squares = float32(0), float32(0)
        for j in range(width):
            total += x[i, j]
        mean = total / float32(width)
        for j in range(width):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        factor = float32(1) / np.sqrt(squares / float32(width) + epsilon)
        for j in range(width):
            y[i, j] = (x[i, j] - mean) * factor * gain[j] + bias[j]


def matrix_vector(m: Array, x: Array, y: Array) -> None:
    for i in prange(len(y)):
        total = float32(0)
        for j in range(len(x)):
            total += m[i, j] * x[j]
        y[i] = total


def vector_matrix(x: Array, m: Array, y: Array, bands: int) -> None:
    # Each thread adds up multiples of the rows, within its own band of columns.
    for band in prange(bands):
        start, end = band * len(y) // bands, (band + 1) * len(y) // bands
        part = y[start:end]
        for j in range(len(part)):
            part[j] = 0
        for i in range(len(x)):
            factor, row = x[i], m[i, start:end]
            for j in range(len(part)):
                part[j] += factor * row[j]


def cumsum(x: Array, y: Array, starts: Array) -> None:
    # Each thread's part starts from the sum of those before it.
    parts = len(starts)
    for k in prange(parts - 1):
        total, terms = float32(0), x[k * len(x) // parts : (k + 1) * len(x) // parts]
        for i in range(len(terms)):
            total += terms[i]
        starts[k + 1] = total
    for k in range(1, parts):
        starts[k] += starts[k - 1]
    for k in prange(parts):
        start, end = k * len(x) // parts, (k + 1) * len(x) // parts
        running, terms, sums = starts[k], x[start:end], y[start:end]
        for i in range(len(terms)):
            running += terms[i]
            sums[i] = running


def adam(g: Array, m: Array, v: Array, p: Array, k: Array) -> None:
    beta1, beta2, rate, epsilon = k[0], k[1], k[2], k[3]
    for i in prange(len(g)):
        first = beta1 * m[i] + (float32(1) - beta1) * g[i]
        second = beta2 * v[i] + (float32(1) - beta2) * g[i] * g[i]
        m[i], v[i], p[i] = first, second, p[i] - rate * first / (np.sqrt(second) + epsilon)


def black_scholes(spot: Array, strike: Array, years: Array, price: Array, k: Array) -> None:
    interest, volatility, drift, half, root = k[0], k[1], k[2], float32(0.5), float32(math.sqrt(0.5))
    for i in prange(len(spot)):
        spread = volatility * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + drift * years[i]) / spread
        held, paid = half + half * math.erf(d1 * root), half + half * math.erf((d1 - spread) * root)
        price[i] = spot[i] * held - strike[i] * np.exp(-interest * years[i]) * paid


def cg(values: Array, columns: Array, offsets: Array, b: Array, x: Array, work: Array, steps: int, goal: float) -> None:
    # Running sums in single precision give a wrong answer at the largest size.
    r, p, q, residual, real = work[0], work[1], work[2], 0.0, b.dtype.type
    for i in prange(len(b)):
        x[i], r[i], p[i] = real(0), b[i], b[i]
        residual += b[i] * b[i]
    before = residual
    for _ in range(steps):
        curvature, after = 0.0, 0.0
        for i in prange(len(b)):
            row = real(0)
            for k in range(offsets[i], offsets[i + 1]):
                row += values[k] * p[columns[k]]
            q[i] = row
            curvature += row * p[i]
        alpha = real(before / curvature)
        for i in prange(len(b)):
            left = r[i] - alpha * q[i]
            r[i] = left
            after += left * left
        beta = real(after / before)
        for i in prange(len(b)):
            x[i], p[i] = x[i] + alpha * p[i], r[i] + beta * p[i]
        if after < goal:
            break
        before = after


def heat(u: Array, other: Array, changes: Array, steps: int, goal: float) -> None:
    for step in range(steps):
        old, new = (other, u) if step % 2 else (u, other)
        # Indices that cannot be negative need no test for wrapping round.
        for i in prange(len(u) - 2):
            change = float32(0)
            for j in range(len(u) - 2):
                value = float32(0.25) * (old[i, j + 1] + old[i + 2, j + 1] + old[i + 1, j] + old[i + 1, j + 2])
                new[i + 1, j + 1] = value
                change = max(change, abs(value - old[i + 1, j + 1]))
            changes[i] = change
        most = float32(0)
        for k in range(len(changes)):
            most = max(most, changes[k])
        if most < goal:
            break


@cache
def compiled(function: FunctionType, parallel: bool) -> Any:
    # Numba's disk cache tells functions apart by name, not by option.
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ += f"_{parallel}"
    return numba.njit(twin, parallel=parallel, fastmath=True, error_model="numpy", cache=True)


def set_up(problem: Problem, parallel: bool) -> Case:
    k, loop = problem.constants, (problem.steps, problem.constants.converged)
    # Unsigned indices, too, need no test.
    arrays = [array.view(np.uint32) if array.dtype == np.int32 else array for array in problem.inputs(np)]
    if problem.work not in ("adam", "heat"):
        arrays.append(np.full(problem.shape, np.nan, problem.dtype))
    output, threads = arrays[-1], numba.get_num_threads() if parallel else 1
    others: dict[str, Callable[[], tuple[object, ...]]] = {
        "layer_norm": lambda: (float32(k.epsilon),),
        "adam": lambda: (np.array([k.beta1, k.beta2, k.learning_rate, k.epsilon], float32),),
        "black_scholes": lambda: (np.array([k.interest, k.volatility, k.drift], float32),),
        "cg": lambda: (np.empty((3, len(output)), problem.dtype), *loop),
        "vector_matrix": lambda: (threads,),
        "cumsum": lambda: (np.zeros(threads, float32),),
        "heat": lambda: (output.copy(), np.empty(len(output) - 2, float32), *loop),
    }
    function = compiled(problem.method_of(sys.modules[__name__]), parallel)
    return Case(partial(function, *arrays, *others.get(problem.formula, tuple)()), lambda: output)


def variants(problem: Problem) -> Variants:
    if problem.dtype == "bfloat16" or not problem.is_among(sys.modules[__name__]):
        return {}
    return {"parallel": partial(set_up, problem, True), "serial": partial(set_up, problem, False)}
