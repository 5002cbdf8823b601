"""A run: a bounded number of workers, each reading one device after another."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from railwright.core.progress import Progress, silent
from railwright.core.text import count, printable
from railwright.core.units import ceil_div
from railwright.evidence.choice import Choice
from railwright.evidence.collect import ssh
from railwright.evidence.collect.causes import Failure
from railwright.evidence.collect.logins import Logins
from railwright.evidence.collect.outcome import Outcome
from railwright.evidence.collect.redfish import OF_THE_BMC, Bmcs
from railwright.evidence.collect.settings import Settings
from railwright.evidence.collect.store import Store
from railwright.evidence.collect.targets import REDFISH, UNKNOWN_OS, Target, Want, is_plain
from railwright.model.design.model import Design

MOST_TRIES = 8
"""Devices that are asked for output that covers the whole fabric."""
_PROGRESS_S = 2

Gaps = list[tuple[list[Want], Failure, bool]]
"""What was not read, why, and whether the device as a whole failed."""


def gather(
    targets: Sequence[Target],
    folder: Path,
    design: Design,
    choice: Choice,
    settings: Settings,
    progress: Progress = silent,
) -> Outcome:
    logins = Logins(settings)
    bmcs = Bmcs(settings, logins)  # Refuses bad files before the folder is made.
    run = _Run(Store(folder, design, choice), settings, logins, bmcs, Outcome(len(targets)))
    asyncio.run(run.all(targets, progress))
    run.store.finish()
    return run.outcome


class _Run:
    def __init__(self, store: Store, settings: Settings, logins: Logins, bmcs: Bmcs, outcome: Outcome) -> None:
        self.store, self.settings, self.logins, self.bmcs, self.outcome = store, settings, logins, bmcs, outcome
        self._closed = set[str]()
        """Devices that gave no login."""

    async def all(self, targets: Sequence[Target], progress: Progress) -> None:
        done, told = 0, time.monotonic()

        async def work(queue: Iterator[Target]) -> None:
            nonlocal done, told
            for target in queue:
                await self._device(target)
                done += 1
                await asyncio.sleep(0)  # Lets an interrupt in, where a retry finds nothing to wait for.
                if time.monotonic() - told > _PROGRESS_S:
                    told = time.monotonic()
                    progress(f"Read {done:,} of {len(targets):,} devices; {self.outcome.missing:,} files are missing")

        progress(f"Reading {count(len(targets), 'device')}")
        queue = iter(targets)
        try:
            await asyncio.gather(*(work(queue) for _ in range(min(self.settings.parallel, len(targets)))))
            await self._fabric(targets, progress)
        finally:
            self.logins.close()
        self.outcome.late = self.store.late

    async def _device(self, target: Target) -> None:
        shell, bmc, gaps = [], [], Gaps()
        for ask in (ask for ask in target.asks if not ask.once):
            wants = target.wants(ask)
            lacking = [want for want in wants if not self.store.has(want.path(target.device))]
            self.outcome.kept += len(wants) - len(lacking)
            if odd := [want for want in lacking if want.port and not is_plain(want.port)]:
                gaps.append((odd, Failure("port-name", odd[0].port or ""), False))
                lacking = [want for want in lacking if want not in odd]
            if ask is UNKNOWN_OS:
                gaps.append((wants, Failure("no-os"), True))
            elif ask.on == REDFISH:
                bmc += lacking
            elif lacking:
                shell.append(lacking)
        self._note(target, gaps + await self._over_ssh(target, shell) + await self._over_redfish(target, bmc))

    async def _fabric(self, targets: Sequence[Target], progress: Progress) -> None:
        """Devices that answered come first, spread over the design: neighbours tend to share a fault."""
        able = defaultdict[str, list[tuple[Target, Want]]](list)
        for target in targets:
            for want in (Want(ask) for ask in target.asks if ask.once):
                able[want.path(target.device)].append((target, want))
        for path, pairs in able.items():
            if self.store.has(path):
                self.outcome.kept += 1
                continue
            progress(f"Reading {path}")
            open_ = [pair for pair in pairs if pair[0].device not in self._closed] or pairs[:1]
            for target, want in open_[:: ceil_div(len(open_), MOST_TRIES)]:
                over_redfish = want.ask.on == REDFISH
                gaps = await (self._over_redfish(target, [want]) if over_redfish else self._over_ssh(target, [[want]]))
                if not gaps:
                    break
            self._note(target, gaps)

    async def _over_ssh(self, target: Target, groups: list[list[Want]]) -> Gaps:
        gaps, connection = Gaps(), None
        try:
            for place, wants in enumerate(groups):
                try:
                    if not target.ssh:
                        raise Failure("no-address")
                    if connection is None or connection.is_closed():
                        connection = await self.logins.connect(target.ssh)
                except Failure as failure:
                    self._closed.add(target.device)
                    return [*gaps, ([want for rest in groups[place:] for want in rest], failure, True)]
                answered = 0
                try:
                    async for want, answer in ssh.answers(connection, wants, self.settings.timeout_s):
                        answered += 1
                        if isinstance(answer, Failure):
                            gaps.append(([want], answer, False))
                        else:
                            self._keep(target, want, answer)
                except Failure as failure:
                    gaps.append((wants[answered:], failure, False))
                    connection.abort()  # What still runs there would hold one of its few sessions.
                    connection = None
        finally:
            if connection:
                connection.close()
        return gaps

    async def _over_redfish(self, target: Target, wants: list[Want]) -> Gaps:
        if not wants or not target.bmc:
            return [(wants, Failure("no-address", "its BMC"), True)]
        gaps, place = Gaps(), 0
        try:
            async with self.bmcs.opened(target.bmc, target.fingerprint) as bmc:
                for place, want in enumerate(wants):  # noqa: B007
                    try:
                        content = await bmc.read(want.ask.command.replace("{port}", want.port or ""))
                    except Failure as failure:
                        if failure.cause in OF_THE_BMC:
                            raise
                        gaps.append(([want], failure, False))
                    else:
                        self._keep(target, want, content)
        except Failure as failure:
            gaps.append((wants[place:], failure, True))
        return gaps

    def _keep(self, target: Target, want: Want, content: bytes) -> None:
        self.store.put(want.path(target.device), content, target.device, depth=2 if want.ask.once else 1)
        self.outcome.read += 1

    def _note(self, target: Target, gaps: Gaps) -> None:
        lines = []
        for wants, failure, whole in (gap for gap in gaps if gap[0]):
            if wants[0].ask.optional and failure.cause == ("not-there" if wants[0].ask.on == REDFISH else "empty"):
                continue
            self.outcome.note(target.device, None if whole else wants[0].ask.file, failure, len(wants))
            what = wants[0].path(target.device) + f" and {len(wants) - 1:,} more" * (len(wants) > 1)
            lines.append("\t".join((printable(target.device), failure.cause, what, failure.detail)))
        if lines:
            self.store.log(lines)
