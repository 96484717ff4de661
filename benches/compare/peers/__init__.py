"""The Python peers. Each is a function from a problem to the ways in which its library can solve it."""

# The formulas that need gradients through loops, which only JAX compiles.
FITTING = ("lbfgs", "hmc", "calibration")

# A name, and its module and function.
CPU = {
    "numpy": ("with_numpy", "plain"),
    "numexpr": ("with_numexpr", "variants"),
    "jax": ("with_jax", "on_cpu"),
    "numba": ("with_numba", "variants"),
}
GPU = {
    "torch": ("with_torch", "eager"),
    "cupy": ("with_cupy", "plain"),
    "jax": ("with_jax", "on_gpu"),
    "torch.compile": ("with_torch", "compiled"),
    "torch.compile+graphs": ("with_torch", "graphed"),
    "torch.compile+cooperative": ("with_torch", "cooperative"),
    "cupy.fuse": ("with_cupy", "fused"),
}
