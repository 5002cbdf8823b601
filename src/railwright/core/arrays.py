"""NumPy array types and helpers for bandwidth figures and predictions."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]


def sums(index: Ints, amounts: Reals, length: int = 0) -> Reals:
    """Sum the amounts by their index, into an array of at least `length` entries."""
    return np.bincount(index.ravel(), amounts.ravel(), length).astype(np.float64, copy=False)


def over(amount: Reals, among: Reals) -> Reals:
    """Divide two arrays, giving zero where the divisor is not positive."""
    shape = np.broadcast_shapes(amount.shape, among.shape)
    quotient: Reals = np.divide(amount, among, out=np.zeros(shape), where=among > 0)
    return quotient
