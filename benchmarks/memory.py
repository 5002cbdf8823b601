"""The memory of a process and of all that it starts, as Linux tells it."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from types import TracebackType

_LEAST_PAUSE_S = 0.05
_PAUSES_A_LOOK = 20
"""A look walks the page tables, which must not slow what is being timed."""


def family(pid: int) -> list[int]:
    """The process and its descendants."""
    children = []
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # A thread may end at any time.
            children += map(int, file.read_text().split())
    return [pid, *(member for child in children for member in family(child))]


def share_bytes(pid: int) -> int:
    """A process's PSS, in which a shared page is divided among its users. It is 0 once the process has ended."""
    try:
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0]) * 1024
    except (OSError, IndexError):
        return 0


class Peak:
    """The most memory that a process and its descendants held at once, in the `with` block. It needs /proc."""

    def __init__(self, pid: int) -> None:
        self.bytes = 0
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=(pid,))

    def __enter__(self) -> "Peak":
        self._watcher.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._ended.set()
        self._watcher.join()

    def _watch(self, pid: int) -> None:
        pause_s = _LEAST_PAUSE_S
        while not self._ended.wait(pause_s):
            started = time.thread_time()
            with suppress(OSError):
                self.bytes = max(self.bytes, sum(map(share_bytes, family(pid))))
            pause_s = max(_LEAST_PAUSE_S, _PAUSES_A_LOOK * (time.thread_time() - started))
