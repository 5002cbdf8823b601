"""`serve`."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from railwright.cli.options import (
    DesignPath,
    Port,
)
from railwright.cli.run import command_run
from railwright.core.text import printable

_POLL_S = 0.3


def serve(
    design: DesignPath,
    evidence: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[EVIDENCE...]", help="Folders or archives of readings, the oldest first."),
    ] = None,
    port: Port = 8731,
    listen: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="The address to listen on. Any but loopback needs a token. No TLS."),
    ] = "127.0.0.1",
) -> None:
    """Explore the design and its evidence in a browser. It follows your edits, and changes nothing."""
    with command_run(as_json=False) as run:
        from railwright.cli.terminal.common import heading
        from railwright.web.guard import TOKEN_VARIABLE
        from railwright.web.server import Server
        from railwright.web.watch import Watch

        with Server(listen, port, os.environ.get(TOKEN_VARIABLE)) as server:
            server.watch = watch = Watch(design, evidence or [], run.progress)
            with server.answering(), suppress(KeyboardInterrupt):
                run.show(heading(watch.state.view_model.design), "", f"Open {server.url}", "Ctrl-C ends it.")
                if not server.host.is_loopback:
                    run.show("Nothing is encrypted. On a network that you do not trust, use an SSH tunnel instead.")
                while True:
                    time.sleep(_POLL_S)
                    watch.poll(lambda news: run.show(*map(printable, news.splitlines())))
