"""Applying a plan to NetBox. Each batch is written whole or not at all, and every new object gets the cluster's tag."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from railwright.core.findings import Finding
from railwright.core.progress import Progress
from railwright.core.text import count, listed, plural
from railwright.outputs.netbox.changes import Plan, Write
from railwright.outputs.netbox.kinds import KINDS, TAG
from railwright.outputs.netbox.server import BatchRefused, Server
from railwright.outputs.netbox.wire import json_of

BATCH = 50
"""Objects per request. At a few cables a second, this stays well within the common proxy timeout of one minute."""
_ORDER = {noun: index for index, noun in enumerate(KINDS)}


def _write_order(write: Write) -> tuple[int, bool, bool]:
    """Sort key for writes: by kind, then parents before their channels, then updates before creations."""
    return _ORDER[write.kind], bool(write.fields.get("parent") or write.fields.get("channel_id")), write.id is None


def _batches(plan: Plan) -> Iterator[list[Write]]:
    for writes in (plan.releases, sorted(plan.writes, key=_write_order)):
        for _, group in groupby(writes, _write_order):
            # NetBox loads a whole batch before it changes any of it. Moving a channel retraces its cable, which would
            # leave the other ports of that batch with paths that no longer exist, so each such write goes alone.
            batchable = []
            for write in group:
                if write.id and write.fields.keys() & {"parent", "channel_id", "channels"}:
                    yield [write]
                else:
                    batchable.append(write)
            yield from (batchable[first : first + BATCH] for first in range(0, len(batchable), BATCH))


class Application:
    """Applies a plan. `done` counts the writes that NetBox has confirmed, even if `run` raises an exception."""

    def __init__(self, plan: Plan, server: Server) -> None:
        self._plan, self._server = plan, server
        self.done, self.total = 0, len(plan.releases) + len(plan.writes)

    def run(self, progress: Progress) -> list[Finding]:
        """Write the batches in order. Stop at one that NetBox rejects, since later ones may depend on it."""
        for batch in _batches(self._plan):
            noun, method = batch[0].kind, "POST" if batch[0].id is None else "PATCH"
            progress(f"Writing {plural(noun)}; {self.done:,} of {self.total:,} changes made")
            try:
                ids = self._server.write(method, KINDS[noun].path, [self._json(write) for write in batch])
            except BatchRefused as refusal:
                return [_refused(batch, refusal)]
            if method == "POST":
                self._plan.ids |= {write.ref: new for write, new in zip(batch, ids, strict=True) if write.ref}
            self.done += len(batch)
        return []

    def _json(self, write: Write) -> dict[str, Any]:
        body = json_of(write.fields, self._plan.ids)
        if write.id is not None:
            return {"id": write.id, **body}
        return body if write.kind == TAG.noun else {**body, "tags": [self._plan.ids[self._plan.tag]]}


def _refused(batch: list[Write], refusal: BatchRefused) -> Finding:
    names: dict[int | None, str] = {index: write.name for index, write in enumerate(batch)}
    blamed = [names[index] for index in refusal.reasons if index in names] or list(names.values())
    reasons = (
        f"{names[index]} ({why})" if index in names else why.rstrip(".") for index, why in refusal.reasons.items()
    )
    noun = batch[0].kind
    message = f"NetBox refused a batch of {count(len(batch), noun)}, and wrote none of it: {listed(reasons, most=3)}."
    fix = "Fix the cause, such as a custom validator or a required field, and run this again."
    return Finding("netbox-refused", "error", tuple(blamed), message, fix, noun)
