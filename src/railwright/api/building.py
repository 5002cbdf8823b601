"""Writing a build folder."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from railwright.api.reading import Check, Source, opened
from railwright.api.succession import RenumberingError, Succession, removal_notes
from railwright.api.writing import CONFIGS, GROUPS, SEVERAL, Writer
from railwright.checks.design_rules import judge
from railwright.core.errors import InputError, Problem
from railwright.core.findings import Finding, worst_first
from railwright.core.folder import Staging, recorded_hashes, replacing
from railwright.core.progress import Progress, silent
from railwright.core.text import quoted, suggest
from railwright.facts.design_facts import DesignFacts
from railwright.model.design import store
from railwright.model.design.earlier import EARLIER, KeptDesign, is_kept_design, kept_designs
from railwright.model.design.model import Design
from railwright.operate.diff.configs import config_changes, in_words

SOURCE = "source"
"""The group of the wire map that `import` copies in. Every later build keeps it."""


@dataclass(frozen=True)
class Build:
    design: Design
    findings: tuple[Finding, ...]
    """Those of the design rules, and one for each kind of thing that moved since the earlier build in that folder."""
    ok: bool
    """False if an error finding stopped the build, with nothing written."""
    files: tuple[str, ...] = ()
    """Within the build folder."""
    notes: tuple[str, ...] = ()
    """What changed since the earlier build; and what was split or left out, with how to get it."""
    removed: tuple[str, ...] = ()
    """The earlier build's files that are gone, within the build folder."""
    replaced: Path | None = None
    """Where the design that this build replaced is kept. None if there was none, or it was the same."""
    earlier: tuple[KeptDesign, ...] = ()
    """Every design that the folder keeps, the last replaced first."""


def build(design: Source, out: str | PathLike[str], *, only: str | Iterable[str] | None = None) -> Build:
    """Plans, checks and writes, all or nothing. `only` names groups of files; `design/` is always written."""
    groups = chosen_groups(only)
    if isinstance(design, Design):
        stored = any(kept.revision == design.revision for kept in kept_designs(Path(out)))
    else:
        stored = Path(design).is_dir()
    return build_reviewed(DesignFacts(opened(design, silent, Path(out))), Path(out), groups, silent, stored=stored)


def chosen_groups(only: str | Iterable[str] | None) -> set[str] | None:
    if only is None:
        return None
    words = [word.strip().lower() for text in ([only] if isinstance(only, str) else only) for word in text.split(",")]
    groups = [word for word in words if word] or [""]
    known = (*GROUPS, *SEVERAL)
    if unknown := [word for word in groups if word not in known]:
        raise InputError(
            *(Problem(f"{quoted(word)} is not a group of files.", suggest(word, known), "--only") for word in unknown)
        )
    return {group for word in groups for group in SEVERAL.get(word, (word,))}


def build_reviewed(
    review: DesignFacts,
    out: Path,
    asked: set[str] | None,
    progress: Progress,
    also: Callable[[Staging], None] | None = None,
    *,
    stored: bool = False,
) -> Build:
    """With `also`, which stages further files, an error finding does not stop it: an import records what exists.

    A `stored` design comes from a build folder. It has no file to add ids to, so its tenants' numbers stand.
    """
    design = review.design
    if is_kept_design(out):
        fix = "Name it as the design, and choose another `--out`."
        raise InputError(Problem("This is a kept design, which no build changes.", fix, file=str(out)))
    progress("Applying the design rules")
    checked = Check(judge(review))
    if not checked.ok and not also:
        return Build(design, checked.findings, ok=False)
    try:
        with replacing(out) as staging:
            succession = Succession(staging, out, design, progress, stored=stored)
            configs_before = recorded_hashes(out, CONFIGS)
            progress("Saving the design")
            store.save(design, partial(staging.path, "design"))
            writer = Writer(review, checked, staging, progress)
            others = set(GROUPS) - writer.write(asked)
            if also:
                also(staging)
            else:
                staging.keep({SOURCE})
            if staging.unchanged(store.MANIFEST):
                staging.keep(others)
            else:
                writer.keep_valid(others, store.revision_in(out) == design.revision)
            progress("Putting the files in place")
    except RenumberingError as error:
        return Build(design, error.findings, ok=False)
    notes = succession.notes
    if configs_before and (changes := config_changes(configs_before, recorded_hashes(out, CONFIGS) or configs_before)):
        notes.append(f"Configurations: {in_words(changes, most=4)}.")
    notes += removal_notes(staging.removed, others) + writer.notes
    stale = (name for name in staging.left if name != design.spec.wiremap and not name.startswith(f"{EARLIER}/"))
    notes += [f"{name} is out of date, but was edited, so it stays." for name in stale]
    return Build(
        design,
        worst_first(checked.findings + succession.findings),
        True,
        tuple(name for name in staging.names if not name.startswith(f"{EARLIER}/")),
        tuple(notes),
        tuple(staging.removed),
        succession.kept_at,
        kept_designs(out),
    )
