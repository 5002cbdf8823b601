"""Work that several parts of the gates share."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

_Given = TypeVarTuple("_Given")
_Found = TypeVar("_Found")


def once(work: Callable[[*_Given], _Found]) -> Callable[[*_Given], _Found]:
    """The result is kept on the last argument, and goes with it: a global cache would keep a server's evidence."""

    @wraps(work)
    def known(*given: *_Given) -> _Found:
        arguments: tuple[object, ...] = given
        *others, last = arguments
        held: dict[object, _Found] = vars(last).setdefault("_once", {})
        if (key := (work, *others)) not in held:
            held[key] = work(*given)
        return held[key]

    return known
