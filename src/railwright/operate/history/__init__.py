"""A history of readings. Each is a store of its own, so that writers need no lock and can lose nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from railwright.core.files import refuse_file
from railwright.core.stores import Store, StoreKind, write_store
from railwright.core.text import quoted

FORMAT = 1
_KIND = StoreKind("reading", FORMAT, {"name": str, "taken": str, "synthetic": bool})
_READINGS = "readings"


@dataclass(frozen=True)
class StoredReading:
    """One reading in a history."""

    store: Store
    taken: datetime

    @property
    def synthetic(self) -> bool:
        return bool(self.store.about["synthetic"])


def stored_readings(folder: Path, cluster: str, must_exist: bool = True) -> list[StoredReading]:
    """The readings in a cluster's history, the oldest first."""
    readings_folder = folder / _READINGS
    if not readings_folder.is_dir():
        if must_exist or (
            folder.exists() and (not folder.is_dir() or any(entry.name != _READINGS for entry in folder.iterdir()))
        ):
            raise refuse_file(
                folder, "This is not a history folder.", "`railwright history add` makes one in a new folder."
            )
        return []
    readings = []
    for path in sorted(path for path in readings_folder.iterdir() if path.is_dir() and not path.name.startswith(".")):
        store = Store(path, _KIND)
        if store.about["name"] != cluster:
            message = f"This is the history of {quoted(store.about['name'])}, not of {quoted(cluster)}."
            raise refuse_file(
                folder,
                message,
                "Give each cluster its own history. If this one was renamed, restore its `name` and build again.",
            )
        try:
            readings.append(StoredReading(store, datetime.fromisoformat(store.about["taken"]).astimezone(UTC)))
        except ValueError:
            raise store.damaged() from None
        if readings[-1].synthetic != readings[0].synthetic:
            raise refuse_file(folder, "This history mixes synthetic and real readings.", "Delete the synthetic ones.")
    return sorted(readings, key=lambda reading: reading.taken)


def add(
    folder: Path, taken: datetime, digest: str, about: Mapping[str, object], tables: Mapping[str, pl.DataFrame]
) -> bool:
    """Stores a reading. Returns False if the same reading is there already."""
    manifest = {**about, "taken": taken.isoformat(), "evidence_sha256": digest}
    return write_store(place_of(folder, taken, digest), _KIND, manifest, tables)


def place_of(folder: Path, taken: datetime, digest: str) -> Path:
    return folder / _READINGS / f"{taken:%Y%m%dT%H%M%SZ}-{digest[:12]}"
