"""Waivers and attestations: the statements that people file beside the evidence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from railwright.core.errors import InputError, Problem
from railwright.core.files import decoded, read_bytes, refuse_file
from railwright.core.text import pattern_regex, quoted
from railwright.model.spec import values as v
from railwright.model.spec.criteria.gates import GateName
from railwright.model.spec.document import MOST_BYTES
from railwright.model.spec.section import Section
from railwright.model.spec.side_files import read_as

WAIVERS, ATTESTATIONS = "waivers.yaml", "attestations.yaml"
_CUT = re.compile(r"""[ -]*(?:reason|says|by): +[^"'|> #][^#]* #\w""")


def _day(value: object) -> date:
    try:
        return date.fromisoformat(v.scalar(value))
    except ValueError:
        raise ValueError(f"{quoted(value)} is not a date. Write it like 2027-03-31.") from None


def _prose(value: object) -> str:
    if not (text := " ".join(v.scalar(value).split())) or len(text) > 2000:
        raise ValueError("This must be 1 to 2,000 characters.")
    return text


Day = Annotated[date, BeforeValidator(_day)]
Prose = Annotated[str, BeforeValidator(_prose)]


class Waiver(Section):
    finding: v.Identifier | None = None
    gate: GateName | None = None
    items: Annotated[tuple[v.Identifier, ...], v.LIST] = ()
    """With `*` for anything. A finding keeps its id when it spreads, and is then no longer waived."""
    reason: Prose
    expires: Day
    """The last day on which the waiver holds."""
    by: v.Identifier | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.finding is None) == (self.gate is None):
            raise ValueError("A waiver is for one thing. Give either `finding`, with its id, or `gate`.")
        if "items" in self.model_fields_set and (self.gate or not self.items):
            raise ValueError("`items` narrows the waiver of a `finding`. List some of its subjects, or remove it.")
        return self

    def beyond(self, subjects: Sequence[str]) -> list[str]:
        """The subjects of the finding that this waiver's `items` do not cover."""
        patterns = [re.compile(pattern_regex(pattern)) for pattern in self.items]
        return [name for name in subjects if patterns and not any(pattern.match(name) for pattern in patterns)]


class Attestation(Section):
    gate: GateName
    check: v.Identifier | None = None
    items: Annotated[tuple[v.Identifier, ...], v.LIST] = ()
    """With `*` for anything. Default: all of the check."""
    says: Prose
    by: v.Identifier
    date: Day

    @model_validator(mode="after")
    def _narrows(self) -> Self:
        """A key that was left empty would otherwise vouch for everything."""
        if empty := [key for key in ("check", "items") if key in self.model_fields_set and not getattr(self, key)]:
            raise ValueError(f"`{empty[0]}` is empty. Fill it in, or remove it to vouch for all.")
        return self


class _Waivers(Section):
    waivers: Annotated[tuple[Waiver, ...], v.LIST] = ()


class _Attestations(Section):
    attestations: Annotated[tuple[Attestation, ...], v.LIST] = ()


@dataclass(frozen=True)
class Statements:
    waivers: tuple[Waiver, ...] = ()
    attestations: tuple[Attestation, ...] = ()

    @property
    def digest(self) -> str:
        statements = (*self.waivers, *self.attestations)
        text = "\n".join(statement.model_dump_json() for statement in statements)
        return sha256(text.encode()).hexdigest() if statements else ""


def statements_in(folders: dict[Path, str]) -> Statements:
    """Reads all statements. `folders` maps each path to its display name, as an archive's path is temporary."""
    waivers, attestations = list[Waiver](), list[Attestation]()
    for path, shown in _files(folders):
        try:
            _refuse_cut_text(path)
            if path.name.lower().startswith("waivers"):
                waivers += read_as(path, _Waivers, "Start it with `waivers:`, and list them below.")[0].waivers
            else:
                hint = "Start it with `attestations:`, and list them below."
                attestations += read_as(path, _Attestations, hint)[0].attestations
        except InputError as error:
            raise InputError(
                *(Problem(problem.message, problem.fix, problem.key, shown, problem.line) for problem in error.problems)
            ) from None
    return Statements(tuple(dict.fromkeys(waivers)), tuple(dict.fromkeys(attestations)))


def _refuse_cut_text(path: Path) -> None:
    """Refuses an unquoted `#`: of `reason: Ticket #4411 is open`, only the first word would reach the report."""
    for number, line in enumerate(decoded(read_bytes(path, MOST_BYTES), path).split("\n"), 1):
        if _CUT.match(line):
            raise refuse_file(path, "YAML drops this text from the `#` on.", "Put quotation marks around it.", number)


def _files(folders: dict[Path, str]) -> Iterator[tuple[Path, str]]:
    for folder, shown in folders.items():
        for path in sorted(folder.iterdir()):
            name = path.name.lower().removesuffix(".txt").replace(".yml", ".yaml")  # Notepad adds the `.txt`.
            if name in (WAIVERS, ATTESTATIONS) and path.is_file():
                yield path, f"{shown}/{path.name}"
