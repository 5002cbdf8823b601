"""`netbox`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from railwright.cli.options import AsJson, DesignPath
from railwright.cli.run import FAULT, INTERRUPTED, command_run
from railwright.core.errors import InputError, Problem


def netbox(
    design: DesignPath,
    url: Annotated[str, typer.Option(metavar="URL", help="NetBox's home page. The token is read from NETBOX_TOKEN.")],
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes. Without it, nothing is written.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what it takes to bring a design into NetBox, and do it with --apply."""
    with command_run(as_json) as run:
        if find_spec("httpx") is None:
            fix = "Run `pip install 'railwright[netbox]'`."
            raise InputError(Problem("Reaching NetBox needs httpx, which is not installed.", fix))
        from railwright.api.netbox import NetBoxError, NetBoxSync, sync_netbox
        from railwright.cli.terminal import netbox as layout

        def show_plan(planned: NetBoxSync) -> None:
            if not as_json:
                run.show(*layout.plan(planned))

        try:
            result = sync_netbox(design, url, apply=apply, on_plan=show_plan, progress=run.progress)
            run.report(result, layout.outcome(result, apply))
        except NetBoxError as error:
            run.fail(FAULT, *error.problems)
        except KeyboardInterrupt as interrupt:
            run.fail(INTERRUPTED, Problem("Interrupted."), *interrupt.args)
