"""What every command shares: where its words go, its progress, and how a fault becomes an exit status."""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import typer
from rich.console import Console, RenderableType

from railwright.core.errors import ArgumentProblem, InputError, Problem
from railwright.core.findings import Finding
from railwright.core.text import printable

FAILED, BAD_INPUT, MISSING_EVIDENCE, FAULT, INTERRUPTED = 1, 2, 3, 4, 130
_QUIET_S = 2.0
"""Where there is no terminal to redraw, steps are named only once the work has taken this long."""
_PIPE_WIDTH = 120


def status_of(findings: Iterable[Finding]) -> int:
    return FAILED if any(finding.severity == "error" for finding in findings) else 0


def _console(stderr: bool) -> Console:
    # No markup: names and paths are the user's, and must print as they are.
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() or "COLUMNS" in os.environ else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


class Run:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.status = 0
        self._errors, self._started = _console(stderr=True), time.monotonic()
        self._spinner = self._errors.status("")

    def progress(self, step: str) -> None:
        if self._errors.is_terminal:
            self._spinner.update(step)
            self._spinner.start()
        elif time.monotonic() - self._started > _QUIET_S:
            print(f"{step} ...", file=sys.stderr, flush=True)

    def end_progress(self) -> None:
        self._spinner.stop()

    def show(self, *parts: RenderableType) -> None:
        """Plain strings are never wrapped, so that a path or a command can be copied."""
        self.end_progress()
        console = _console(stderr=False)
        with console.capture() as captured:
            for part in parts:
                console.print(part, soft_wrap=isinstance(part, str))
        print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)

    def show_json(self, answer: dict[str, Any]) -> None:
        self.end_progress()
        print(json.dumps(answer, indent=2), flush=True)

    def fail(self, status: int, *problems: Problem) -> None:
        self.end_progress()
        self.status = status
        for problem in problems:
            print(printable(str(problem)), file=sys.stderr)
        if self.as_json:
            errors = [{key: value or None for key, value in asdict(problem).items()} for problem in problems]
            self.show_json({"ok": False, "errors": errors})


def _with_flags(problem: Problem) -> Problem:
    """Spells the arguments that a problem names as flags."""
    if not isinstance(problem, ArgumentProblem):
        return problem
    message, fix = (
        re.sub(r"`([a-z_]+)(?=`|=)", lambda name: f"`{_flag(name[1])}", text) for text in (problem.message, problem.fix)
    )
    return replace(problem, message=message, fix=fix, key=problem.key and _flag(problem.key))


def _flag(argument: str) -> str:
    return "--" + argument.replace("_", "-")


@contextmanager
def running(as_json: bool) -> Iterator[Run]:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    # NumPy's threads for linear algebra, of which there is none to speak of here, spin for a while as it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run = Run(as_json)
    try:
        yield run
    except InputError as error:
        run.fail(BAD_INPUT, *map(_with_flags, error.problems))
    except BrokenPipeError:  # As in `railwright trace ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        fix = "Check the path, its permissions and the free space."
        run.fail(FAULT, Problem(f"{error.strerror or error}.", fix, file=str(error.filename or "")))
    except MemoryError:
        run.fail(FAULT, Problem("There is not enough memory.", "Use a larger machine, or `--only tables`."))
    except KeyboardInterrupt:
        run.fail(INTERRUPTED, Problem("Interrupted."))
    except BaseException as error:  # A panic in Polars is no Exception.
        if isinstance(error, SystemExit) or os.environ.get("RAILWRIGHT_DEBUG"):
            raise
        fix = "This is a fault in Railwright. Please report it; RAILWRIGHT_DEBUG=1 shows where it happened."
        run.fail(FAULT, Problem(f"{type(error).__name__}: {error}.", fix))
    finally:
        run.end_progress()
    raise typer.Exit(run.status)
