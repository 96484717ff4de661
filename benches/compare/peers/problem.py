"""A problem as the Rust benchmark exports it, and what a peer makes of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
Call = Callable[[], object]


@dataclass(frozen=True)
class Constants:
    epsilon: float
    beta1: float
    beta2: float
    learning_rate: float
    interest: float
    volatility: float
    drift: float
    converged: float


@dataclass
class Case:
    """One way to solve a problem, ready to run."""

    call: Call
    # Where the last call left its answer.
    output: Callable[[], Array]
    wait: Call = lambda: None
    to_host: Callable[[Array], Array] = np.asarray


class Problem:
    def __init__(self, line: dict[str, Any]) -> None:
        self.work: str = line["work"]
        # Which function solves it, and the type of its floats.
        self.formula: str = line["formula"]
        self.dtype: str = line["dtype"]
        self.size: int = line["size"]
        self.shape = tuple(line["shape"])
        self.steps: int = line["steps"]
        self.constants = Constants(**line["constants"])
        self._export = line

    def is_among(self, solutions: object) -> bool:
        """A library sits out the formulas that it has nothing of its own for."""
        return hasattr(solutions, self.formula)

    def method_of(self, solutions: object) -> Any:
        """The attribute that is named for this formula."""
        return getattr(solutions, self.formula)

    def inputs(self, xp: Any) -> list[Array]:
        """Fresh arrays of the library `xp`, in the order of the fused function's parameters."""
        arrays = []
        for file in self._export["inputs"]:
            period = xp.asarray(np.fromfile(file["path"], file["stored"]), dtype=getattr(xp, file["dtype"]))
            count = math.prod(file["shape"])
            whole = period if len(period) == count else xp.tile(period, (math.ceil(count / len(period)),))[:count]
            arrays.append(whole.reshape(tuple(file["shape"])))
        return arrays

    def check(self, case: Case) -> float:
        """The error as a share of the largest element. Raises if it is too large."""
        output = case.output()
        if tuple(output.shape) != self.shape or str(output.dtype).removeprefix("torch.") != self.dtype:
            raise ValueError(f"wrong answer: {output.dtype} of shape {tuple(output.shape)}")
        expected = np.fromfile(self._export["expected"], np.float64)
        actual = case.to_host(output.reshape(-1)[:: self._export["stride"]]).astype(np.float64)
        error = float(np.abs(actual - expected).max() / np.abs(expected).max())
        if not error <= self._export["tolerance"]:
            raise ValueError(f"wrong answer: off by {error:.1e} of the largest element")
        return error


# The name of each way, and how to set it up. A library that cannot solve the problem has none.
Variants = dict[str, Callable[[], Case]]
