"""Community SONiC: tables for config_db, a frr.conf, and the script that joins them with what the platform knows."""

import json
from functools import cache
from importlib import resources

from railwright.intent.switch import Switch
from railwright.nos.rendering import render
from railwright.nos.sonic import filters, interfaces, qos, routing, system
from railwright.nos.sonic.apply import Tables


def files(switch: Switch) -> dict[str, str]:
    switch = routing.with_vrfs_renamed(switch)
    tables = system.tables(switch) | interfaces.tables(switch) | filters.tables(switch) | qos.tables(switch)
    found = {
        "config_db.json": _row_by_row(tables),
        "hardware.json": _row_by_row({"cages": interfaces.cages(switch), "buffers": qos.buffers(switch)}),
        "frr.conf": routing.frr_conf(switch),
        "apply.py": _script(),
    }
    return found | ({"ztp.sh": render("sonic/ztp.sh", s=switch, names=found)} if switch.ztp_url else {})


@cache
def _script() -> str:
    return (resources.files(__name__) / "apply.py").read_text(encoding="utf-8")


def _row_by_row(tables: Tables) -> str:
    """`indent` would bring in the encoder that is written in Python. No string holds a bare quotation mark."""
    bodies = {name: json.dumps(rows)[1:-1].replace('}, "', '},\n    "') for name, rows in tables.items() if rows}
    return "{\n" + ",\n".join(f'  "{name}": {{\n    {body}\n  }}' for name, body in bodies.items()) + "\n}\n"
