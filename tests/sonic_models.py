"""Holds a config_db against SONiC's YANG models, and stands in for the platforms that apply.py reads."""

import re
import subprocess
import tarfile
from xml.sax.saxutils import escape

from helpers import program

from railwright.nos.sonic.apply import Platform

MAPS = {
    "CABLE_LENGTH": ("port", "length"),
    "DSCP_TO_TC_MAP": ("dscp", "tc"),
    "TC_TO_QUEUE_MAP": ("tc", "qindex"),
    "TC_TO_PRIORITY_GROUP_MAP": ("tc", "pg"),
    "MAP_PFC_PRIORITY_TO_QUEUE": ("pfc_priority", "qindex"),
    "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP": ("pfc_priority", "pg"),
}
"""Tables whose fields are the keys of an inner list."""
ELEMENT = re.compile(r"\b(container|list)\s+([\w-]+)\s*\{(?:[^{}]*?\bkey\s+\"?([^\";]+))?")


class Models:
    def __init__(self, archive, folder):
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
        self.folder, self.modules, self.lists = folder / "sonic-yang", {}, {}
        for path in self.folder.glob("*.yang"):
            table, text = None, path.read_text()
            for found in ELEMENT.finditer(text):
                kind, name, keys = found.groups("")
                depth = text.count("{", 0, found.start()) - text.count("}", 0, found.start())
                if kind == "container" and depth == 2:
                    table = name
                    self.modules[table] = path.stem
                elif kind == "list" and name.endswith("_LIST"):
                    self.lists.setdefault(table, {}).setdefault(len(keys.split()), (name, keys.split()))

    def complaints(self, tables):
        """XML, since its values are all text, as config_db's are. Whatever is in `tables` goes into it."""
        modules = {}
        for table, rows in tables.items():
            body = "".join(self._row(table, key, row) for key, row in rows.items())
            module = self.modules.get(table, "sonic-port")
            modules[module] = modules.get(module, "") + f"<{table}>{body}</{table}>"
        paths, data = [self.folder / f"{module}.yang" for module in modules], self.folder / "config.xml"
        spaces = [re.search(r'namespace\s+"([^"]+)"', path.read_text())[1] for path in paths]
        parts = zip(modules.items(), spaces, strict=True)
        data.write_text("".join(f'<{module} xmlns="{space}">{body}</{module}>' for (module, body), space in parts))
        command = [program("yanglint", "libyang2-tools"), "-ii", "-t", "config", "-p", self.folder, *paths, data]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        errors = [line for line in done.stderr.splitlines() if " warn: " not in line]
        return "\n".join([f"Exit {done.returncode}", *errors]) if done.returncode else ""

    def _row(self, table, key, row):
        if table not in self.lists:
            return f"<{key}>{_leaves(row)}</{key}>"
        name, keys = self.lists[table][key.count("|") + 1]
        if table in MAPS:
            body = "".join(
                f"<{table}>{_leaves(dict(zip(MAPS[table], pair, strict=True)))}</{table}>" for pair in row.items()
            )
        else:
            body = _leaves(row)
        return f"<{name}>{_leaves(dict(zip(keys, key.split('|'), strict=True)))}{body}</{name}>"


def _leaves(row):
    values = ((field, one) for field, value in row.items() for one in (value if isinstance(value, list) else [value]))
    return "".join(f"<{field}>{escape(one)}</{field}>" for field, one in values)


def stand_in(widths, spectrum=True):
    """A platform whose cages have so many lanes each."""
    cages, ports, first = {}, {}, 0
    for index, width in enumerate(widths, 1):
        lanes = ",".join(str(1000 + lane) for lane in range(first, first + width))
        modes = {"1x800G[400G]": [], "2x400G[200G]": []}
        cages[f"Ethernet{first}"] = {"lanes": lanes, "index": ",".join([str(index)] * width), "breakout_modes": modes}
        ports[f"Ethernet{first}"] = {"lanes": lanes, "index": str(index), "speed": "100000"}
        first += width
    names = ("ingress_lossless", "ingress_lossy", "egress_lossless", "egress_lossy")
    tables = {
        "DEVICE_METADATA": {"localhost": {"hwsku": "Stand-in", "platform": "stand-in", "mac": "02:00:00:00:00:01"}},
        "PORT": ports,
        "BUFFER_POOL": {f"{name}_pool": {"type": name.split("_")[0], "mode": "dynamic"} for name in names},
        "BUFFER_PROFILE": {f"{name}_profile": {"pool": f"{name}_pool", "size": "0"} for name in names},
        "DEFAULT_LOSSLESS_BUFFER_PARAMETER": {"AZURE": {"default_dynamic_th": "0"}},
        "LOSSLESS_TRAFFIC_PATTERN": {"AZURE": {"mtu": "1024", "small_packet_percentage": "50"}},
    }
    headrooms = ["400000 300m 1000 0 700000 0 3000", "400000 5m 1000 0 200000 0 3000"]
    return Platform(spectrum, cages, tables, [row.split() for row in headrooms])
