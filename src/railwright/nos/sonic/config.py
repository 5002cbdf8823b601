"""Tables for SONiC's config_db, a frr.conf, and the script that joins them with what the platform knows."""

import json
from functools import cache
from importlib import resources

from railwright.intent.switch import Switch
from railwright.nos.rendering import Templates
from railwright.nos.sonic import filters, interfaces, qos, routing, system
from railwright.nos.sonic.apply import Tables

_TEMPLATES = Templates(__package__)


def files(switch: Switch) -> dict[str, str]:
    switch = routing.with_vrfs_renamed(switch)
    tables = system.tables(switch) | interfaces.tables(switch) | filters.tables(switch) | qos.tables(switch)
    texts = {
        "config_db.json": _json_row_per_line(tables),
        "hardware.json": _json_row_per_line({"cages": interfaces.cages(switch), "buffers": qos.buffers(switch)}),
        "frr.conf": routing.frr_conf(switch),
        "apply.py": _apply_script(),
    }
    if switch.ztp_url:
        texts["ztp.sh"] = _TEMPLATES.render("ztp.sh", s=switch, names=list(texts))
    return texts


@cache
def _apply_script() -> str:
    return (resources.files(__package__) / "apply.py").read_text(encoding="utf-8")


def _json_row_per_line(tables: Tables) -> str:
    """JSON with one row on each line. The text can be split so, because no string holds a bare quotation mark."""
    bodies = {name: json.dumps(rows)[1:-1].replace('}, "', '},\n    "') for name, rows in tables.items() if rows}
    return "{\n" + ",\n".join(f'  "{name}": {{\n    {body}\n  }}' for name, body in bodies.items()) + "\n}\n"
