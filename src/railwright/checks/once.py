"""Work on the evidence that several checks share, such as reading the runs of nccl-tests."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple, cast

from railwright.evidence.design_index import DesignIndex

_Arguments = TypeVarTuple("_Arguments")
_Value = TypeVar("_Value")


def once(work: Callable[[DesignIndex, *_Arguments], _Value]) -> Callable[[DesignIndex, *_Arguments], _Value]:
    """Keeps the last value in `index.shared_work`, so that it goes with the index. A global cache would outlive it."""

    @wraps(work)
    def shared(index: DesignIndex, *arguments: *_Arguments) -> _Value:
        if work not in index.shared_work or index.shared_work[work][0] != arguments:
            index.shared_work[work] = arguments, work(index, *arguments)
        return cast(_Value, index.shared_work[work][1])

    return shared
