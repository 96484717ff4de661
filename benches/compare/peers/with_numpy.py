"""NumPy, with SciPy for the sparse matrix and the normal distribution."""

import numpy as np
import scipy.sparse
import scipy.special

from .in_place import InPlace
from .problem import Problem, Variants

VERSION = np.__version__


def plain(problem: Problem) -> Variants:
    return {"out=": InPlace(problem, np, scipy.special, scipy.sparse).case} if InPlace.solves(problem) else {}
