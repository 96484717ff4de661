"""PyTorch: eager with its own fused operators, and `torch.compile` in three modes."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch._dynamo

from .formulas import Formulas, is_traced, split, storing, updating, widened
from .problem import Array, Call, Case, Problem, Variants

VERSION = torch.__version__
# `cpu` tries this file out where there is no GPU.
DEVICE = os.environ.get("COMPARE_TORCH_DEVICE", "cuda")
if DEVICE == "cuda" and not torch.cuda.is_available():
    raise ImportError("PyTorch sees no GPU")
torch.set_grad_enabled(False)
# Every problem compiles the same few Python functions.
torch._dynamo.config.cache_size_limit = 256
release_memory = torch.cuda.empty_cache

# Turns a function that writes to some of its arguments into a call with those arguments.
Prepare = Callable[..., Call]


class OnDevice:
    """What `Problem.inputs` needs of a library."""

    asarray = staticmethod(partial(torch.as_tensor, device=DEVICE))
    tile = torch.tile
    bfloat16, float32, float64, int32 = torch.bfloat16, torch.float32, torch.float64, torch.int32


def blank(problem: Problem, shape: tuple[int, ...]) -> Array:
    return torch.full(shape, float("nan"), dtype=getattr(torch, problem.dtype), device=DEVICE)


def case(call: Call, output: Callable[[], Array]) -> Case:
    return Case(call, output, getattr(torch, DEVICE).synchronize, lambda tensor: tensor.cpu().double().numpy())


def compiling(function: Callable[..., None], *tensors: Array, options: dict[str, Any] | None = None) -> Call:
    return partial(torch.compile(function, fullgraph=True, dynamic=False, options=options), *tensors)


def capturing(function: Callable[..., None], *tensors: Array) -> Call:
    """Replays a graph. `mode="reduce-overhead"` would add guards and copies to it."""
    call, saved, graph = compiling(function, *tensors), [tensor.clone() for tensor in tensors], torch.cuda.CUDAGraph()
    call()
    # Unlike `torch.cuda.graph`, this neither collects garbage nor empties the allocator, which takes long.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        try:
            call()
        finally:
            graph.capture_end()
    for tensor, before in zip(tensors, saved, strict=True):
        tensor.copy_(before)
    # A graph does not keep its tensors alive.
    return partial(lambda _: graph.replay(), call)


def cg(problem: Problem, prepare: Prepare, step: Callable[..., None]) -> Case:
    values, columns, offsets, b = problem.inputs(OnDevice)
    matrix = torch.sparse_csr_tensor(offsets, columns, values, (len(b), len(b)))
    q, x, r, p = (torch.zeros_like(b) for _ in range(4))
    residual = blank(problem, ())
    # Inductor does not take sparse tensors.
    advance = prepare(step, q, x, r, p, residual)

    def call() -> None:
        x.zero_()
        torch.dot(r.copy_(b), p.copy_(b), out=residual)
        for _ in range(problem.steps):
            torch.mv(matrix, p, out=q)
            advance()
            if residual.item() < problem.constants.converged:
                break

    return case(call, lambda: x)


def heat(problem: Problem, prepare: Prepare, formulas: Formulas) -> Case:
    def step(old: Array, new: Array, change: Array) -> None:
        new[1:-1, 1:-1], change[...] = formulas.heat_step(old)

    (u,), change = problem.inputs(OnDevice), blank(problem, ())
    other = u.clone()
    turns = prepare(step, u, other, change), prepare(step, other, u, change)

    def call() -> None:
        for k in range(problem.steps):
            turns[k % 2]()
            if change.item() < problem.constants.converged:
                break

    return case(call, lambda: u)


def traced(problem: Problem, prepare: Prepare) -> Case:
    formulas = Formulas(problem, torch, torch.erf)
    if problem.formula == "cg":
        return cg(problem, prepare, storing(formulas.cg_step))
    if problem.work == "heat":
        return heat(problem, prepare, formulas)
    read, written = split(problem, problem.inputs(OnDevice), partial(blank, problem, problem.shape))
    formula = problem.method_of(formulas)
    if problem.dtype == "bfloat16":
        formula = widened(formula, lambda tensor, dtype: tensor.to(dtype), torch.float32)
    return case(prepare(storing(updating(problem, formula)), *read, *written), lambda: written[-1])


def returning(problem: Problem, function: Callable[..., Array]) -> Case:
    """PyTorch's allocator makes a new result as cheap as `out=`."""
    inputs, last = problem.inputs(OnDevice), None

    def call() -> None:
        nonlocal last
        last = function(*inputs)

    return case(call, lambda: last)


def eager_cg_step(q: Array, x: Array, r: Array, p: Array, residual: Array) -> None:
    alpha = residual / p.dot(q)
    x.addcmul_(alpha, p)
    after = r.addcmul_(alpha, q, value=-1).dot(r)
    torch.addcmul(r, after / residual, p, out=p)
    residual.copy_(after)


def eager(problem: Problem) -> Variants:
    k, formulas = problem.constants, Formulas(problem, torch, torch.erf)
    if problem.formula == "cg":
        return {"operators": partial(cg, problem, partial, eager_cg_step)}
    if problem.work == "heat":
        return {"formula": partial(heat, problem, partial, formulas)}
    # So late a step needs no correction for bias, as in the other contenders.
    step = torch.tensor(1e6, device=DEVICE)

    def adam(g: Array, m: Array, v: Array, p: Array) -> Array:
        m.lerp_(g, 1 - k.beta1)
        v.mul_(k.beta2).addcmul_(g, g, value=1 - k.beta2)
        return p.addcdiv_(m, v.sqrt().add_(k.epsilon), value=-k.learning_rate)

    def fused_adam(g: Array, m: Array, v: Array, p: Array) -> Array:
        settings = {"lr": k.learning_rate, "beta1": k.beta1, "beta2": k.beta2, "eps": k.epsilon, "weight_decay": 0.0}
        torch._fused_adam_([p], [g], [m], [v], [], [step], **settings, amsgrad=False, maximize=False)
        return p

    ways: dict[str, dict[str, Callable[..., Array]]] = {
        "dot": {"operators": lambda a, b, c, d: d.addcmul(a.dot(b), c)},
        "sum": {"operators": lambda a, c, d: d.addcmul(a.sum(), c)},
        "trace": {"operators": lambda m, c, d: d.addcmul(m.trace(), c)},
        "softmax": {"formula": lambda x: formulas.softmax(x)[0], "built in": lambda x: x.softmax(0)},
        "row_softmax": {"built in": lambda x: x.softmax(1)},
        "layer_norm": {"built in": lambda x, gain, bias: torch.layer_norm(x, gain.shape, gain, bias, k.epsilon)},
        "rms_norm": {"built in": lambda x, gain: torch.rms_norm(x, gain.shape, gain, k.epsilon)},
        "matrix_vector": {"built in": torch.mv},
        "vector_matrix": {"built in": torch.matmul},
        "matrix_product": {"built in": torch.mm},
        "sort": {"built in": lambda x: x.sort().values},
        "top_k": {"built in": lambda x: x.topk(problem.shape[0]).values},
        "histogram": {"built in": lambda x: x.histc(problem.shape[0], 0, 1)},
        "cumsum": {"built in": lambda x: x.cumsum(0)},
        "adam": {"operators": adam, "built in": fused_adam},
        "black_scholes": {"formula": lambda *option: formulas.black_scholes(*option)[0]},
    }
    return {name: partial(returning, problem, function) for name, function in ways[problem.formula].items()}


def compiled(problem: Problem) -> Variants:
    return {"default": partial(traced, problem, compiling)} if is_traced(problem) else {}


def cooperative(problem: Problem) -> Variants:
    options = {"triton.cooperative_reductions": True}
    prepare = partial(compiling, options=options)
    return {"cooperative reductions": partial(traced, problem, prepare)} if is_traced(problem) else {}


def graphed(problem: Problem) -> Variants:
    return {"captured": partial(traced, problem, capturing)} if is_traced(problem) else {}
