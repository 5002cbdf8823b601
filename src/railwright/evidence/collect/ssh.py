"""Asks over one SSH connection. Each answer is handed on as it arrives."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence

import asyncssh
from asyncssh import SSHClientConnection as Connection

from railwright.evidence.collect import commands
from railwright.evidence.collect.causes import Failure
from railwright.evidence.collect.targets import Want

_GRACE_S = 3
"""For the device's own `timeout` to act first, after which its loop goes on to the next port."""
_PIECE = 1 << 16
_MOST_HANGS = 3

Answers = AsyncIterator[tuple[Want, bytes | Failure]]


async def answers(connection: Connection, wants: Sequence[Want], timeout_s: float) -> Answers:
    """To one ask, for some ports. Raises a `Failure` that holds for all that it has not yet answered."""
    read = _looped if commands.has_shell(wants[0].ask) else _typed
    hangs = 0
    try:
        async for want, answer in read(connection, wants, timeout_s):
            yield want, answer
            hangs = hangs + 1 if isinstance(answer, Failure) and answer.cause == "timed-out" else 0
            if hangs == _MOST_HANGS:  # Or 128 ports would hold the run for hours.
                raise Failure("timed-out", f"not tried, after {hangs} ports in a row hung")
    except TimeoutError:
        connection.abort()  # The device itself hangs, or has no `timeout`.
        raise Failure("timed-out") from None
    except (OSError, asyncssh.Error) as error:
        raise Failure("dropped", str(error)) from None


class _Pieces:
    """A stream, cut at a mark."""

    def __init__(self, stream: asyncssh.SSHReader[bytes], mark: bytes) -> None:
        self._stream, self._mark, self._held = stream, mark, bytearray()

    async def next(self, most: int) -> bytes:
        start = 0
        while (end := self._held.find(self._mark, start)) < 0 and len(self._held) <= most + len(self._mark):
            start = max(0, len(self._held) - len(self._mark))
            if not (piece := await self._stream.read(_PIECE)):
                raise Failure("dropped", f"the shell ended early {self._held[:200].decode(errors='replace')}")
            self._held += piece
        if not 0 <= end <= most:
            raise Failure("too-large", f"more than {most:,} bytes")
        found = bytes(self._held[:end])
        del self._held[: end + len(self._mark)]
        return found


async def _looped(connection: Connection, wants: Sequence[Want], timeout_s: float) -> Answers:
    """One channel for all the ports. The program goes to `sh` as input, so the login shell may be any."""
    ask, mark = wants[0].ask, secrets.token_hex(16)
    program = commands.shell_program(ask, [want.port for want in wants if want.port], mark, timeout_s)
    async with asyncio.timeout(timeout_s + _GRACE_S):
        process = await connection.create_process("sh", input=program.encode(), encoding=None, stderr=asyncssh.STDOUT)
    try:
        pieces = _Pieces(process.stdout, mark.encode())
        for want in wants:
            async with asyncio.timeout(timeout_s + _GRACE_S):
                await pieces.next(_PIECE)  # What a login script prints.
                output = await pieces.next(commands.most_bytes(ask))
                status, _, said = (await pieces.next(_PIECE)).decode(errors="replace").partition(" ")
            yield want, commands.answer(ask, output, int(status) if status.isdecimal() else -1, said)
    finally:
        process.close()


async def _typed(connection: Connection, wants: Sequence[Want], timeout_s: float) -> Answers:
    for want in wants:
        line = commands.command_line(want.ask).replace("{port}", want.port or "")
        output, most = bytearray(), commands.most_bytes(want.ask)
        async with asyncio.timeout(timeout_s):
            process = await connection.create_process(line, encoding=None, stderr=asyncssh.STDOUT)
            try:
                while piece := await process.stdout.read(_PIECE):
                    output += piece
                    if len(output) > most:
                        raise Failure("too-large", f"more than {most:,} bytes")
                await process.wait_closed()
            finally:
                process.close()
        if process.returncode is None and connection.is_closed():
            raise Failure("dropped", "the answer was cut short")
        yield want, commands.answer(want.ask, bytes(output), process.returncode, "")
