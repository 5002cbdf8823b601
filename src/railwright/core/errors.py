"""Faults in what the user gave us. They end in one message and exit status 2, never a traceback."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One fault in the input: what is wrong, the remedy, and where it stands as far as that is known."""

    message: str
    fix: str = ""
    key: str = ""
    file: str = ""
    line: int | None = None

    @property
    def place(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return f"{where} {self.key}".strip()

    def __str__(self) -> str:
        text = f"{self.message} {self.fix}".strip()
        return f"{self.place}: {text}" if self.place else text


class ArgumentProblem(Problem):
    """A problem that names the caller's arguments: in its `key`, or alone in backticks in its text.

    They are named as in Python, such as `ecn_min` or `gpus=64`. The CLI prints each as its flag.
    """


class InputError(Exception):
    """The input was refused. `problems` holds every fault that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def refuse(key: str, message: str, fix: str = "") -> InputError:
    """An error about one key of cluster.yaml. The code that read the file adds its name and the line."""
    return InputError(Problem(message, fix, key))


def refuse_argument(name: str, message: str, fix: str = "") -> InputError:
    """An error about one of the caller's arguments."""
    return InputError(ArgumentProblem(message, fix, name))
