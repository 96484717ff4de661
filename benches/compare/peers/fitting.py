"""The examples that use gradients, in JAX: each is one `jit`, with `grad` and its own loops."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .formulas import Arrays
from .problem import Array

# As in the examples' kernels and in `gradients/examples.rs`.
MEMORY, PENALTY, TOLERANCE = 8, 1e-3, 1e-7
LEAPS, STEP, CORRELATION = 10, 0.14, 0.6
GUESS = 0.1


def minimise(f: Callable[[Array], Array], w: Array, unroll: bool) -> Array:
    evaluate = jax.value_and_grad(f)

    def step(state: Arrays) -> Arrays:
        w, value, slope, moves, turns, weights, scale, steps = state

        def back(age: Array, carried: Arrays) -> Arrays:
            (direction, parts), k = carried, (steps + MEMORY - 1 - age) % MEMORY
            part = weights[k] * (moves[k] @ direction)
            return direction - part * turns[k], parts.at[k].set(part)

        def forth(age: Array, direction: Array) -> Array:
            k = (steps + age) % MEMORY
            return direction + (parts[k] - weights[k] * (turns[k] @ direction)) * moves[k]

        direction, parts = lax.fori_loop(0, MEMORY, back, (-slope, jnp.zeros(MEMORY)), unroll=unroll)
        direction = lax.fori_loop(0, MEMORY, forth, scale * direction, unroll=unroll)
        promise = slope @ direction
        length, new_value, new_slope = lax.while_loop(
            lambda tried: ~(tried[1] <= value + 1e-4 * tried[0] * promise) & (tried[0] > 2.0**-39),
            lambda tried: (0.5 * tried[0], *evaluate(w + 0.5 * tried[0] * direction)),
            (1.0, *evaluate(w + direction)),
        )
        move, turn, k = length * direction, new_slope - slope, steps % MEMORY
        curvature = move @ turn
        weights = weights.at[k].set(jnp.where(curvature > 0, 1 / curvature, 0))
        scale = jnp.where(curvature > 0, curvature / (turn @ turn), scale)
        return w + move, new_value, new_slope, moves.at[k].set(move), turns.at[k].set(turn), weights, scale, steps + 1

    history = jnp.zeros((MEMORY, len(w)))
    start = (w, *evaluate(w), history, history, jnp.zeros(MEMORY), 1.0, 0)
    return lax.while_loop(lambda state: (state[-1] < 200) & (jnp.linalg.norm(state[2]) > TOLERANCE), step, start)[0]


def lbfgs(steps: int, unroll: bool, x: Array, labels: Array, w: Array) -> Arrays:
    def loss(w: Array) -> Array:
        return jnp.mean(jnp.log1p(jnp.exp(-labels * (x @ w)))) + 0.5 * PENALTY * (w @ w)

    return (minimise(loss, jnp.zeros_like(w), unroll),)


def hmc(proposals: int, unroll: bool, start: Array, _: Array) -> Arrays:
    """Gives the mean square of the last positions."""

    def log_density(q: Array) -> Array:
        surprise = q[1:] - CORRELATION * q[:-1]
        return -0.5 * (q[0] ** 2 + jnp.sum(surprise * surprise, 0) / (1 - CORRELATION**2))

    force = jax.grad(lambda q: jnp.sum(log_density(q)))

    def energy(q: Array, p: Array) -> Array:
        return 0.5 * jnp.sum(p * p, 0) - log_density(q)

    def leap(_: Array, state: Arrays) -> Arrays:
        position = state[0] + 0.5 * STEP * state[1]
        momentum = state[1] + STEP * force(position)
        return position + 0.5 * STEP * momentum, momentum

    def propose(q: Array, keys: Array) -> tuple[Array, None]:
        momentum = jax.random.normal(keys[0], q.shape)
        end = lax.fori_loop(0, LEAPS, leap, (q, momentum), unroll=unroll)
        accepts = jax.random.uniform(keys[1], q.shape[1:]) < jnp.exp(energy(q, momentum) - energy(*end))
        return jnp.where(accepts, end[0], q), None

    keys = jax.random.split(jax.random.key(1), (proposals, 2))
    return (jnp.mean(lax.scan(propose, start, keys)[0] ** 2).reshape(1),)


def calibration(steps: int, unroll: bool, start: Array, end: Array, _: Array) -> Arrays:
    def misfit(diffusivity: Array) -> Array:
        def step(_: Array, u: Array) -> Array:
            inner = u[1:-1] + diffusivity * (1 + u[1:-1]) * (u[2:] - 2 * u[1:-1] + u[:-2])
            return jnp.concatenate([u[:1], inner, u[-1:]])

        return jnp.mean((lax.fori_loop(0, steps, jax.checkpoint(step), start, unroll=2 if unroll else 1) - end) ** 2)

    def secant(state: Arrays) -> Arrays:
        diffusivity, change, last_slope, gradients = state
        slope = jax.grad(misfit)(diffusivity)
        change = jnp.where(gradients > 0, change * slope / (last_slope - slope), change)
        change = jnp.clip(diffusivity + change, 0.5 * diffusivity, 0.25) - diffusivity
        return diffusivity + change, change, slope, gradients + 1

    first: Any = (GUESS, 0.1 * GUESS, 0.0, 0)
    return (lax.while_loop(lambda state: (state[3] < 50) & (abs(state[1]) > 1e-9), secant, first)[0].reshape(1),)
