"""The arrays that bandwidths and predictions are worked out on."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]


def sums(index: Ints, amounts: Reals, length: int = 0) -> Reals:
    return np.bincount(index.ravel(), amounts.ravel(), length).astype(np.float64, copy=False)


def over(amount: Reals, among: Reals) -> Reals:
    """A quotient, or zero where there is nothing to divide by."""
    shape = np.broadcast_shapes(amount.shape, among.shape)
    quotient: Reals = np.divide(amount, among, out=np.zeros(shape), where=among > 0)
    return quotient


def islands(a: Ints, b: Ints, size: int) -> Ints:
    """For each of `size` switches, the first that the links from `a` to `b` join it to."""
    first = np.arange(size)
    while (apart := first[a] != first[b]).any():
        ours, theirs = first[a[apart]], first[b[apart]]
        np.minimum.at(first, np.maximum(ours, theirs), np.minimum(ours, theirs))
        while (first[first] != first).any():
            first = first[first]
    return first
