"""SONiC: FEC statistics and histogram, PFC and port counters, and transceivers."""

import re
from collections import defaultdict

from railwright.model.observations import fields as f
from railwright.model.observations.format import Format, Row, Rows, Source
from railwright.model.observations.links import BINS, COUNTERS, LIGHT, MODULES, PRIORITIES

_PORT = re.compile(r"Ethernet[\d/]{1,12}|etp\d{1,3}[a-h]?")
_FEC = {"FEC_CORR": "corrected_codewords", "FEC_UNCORR": "uncorrected_codewords", "FEC_SYMBOL_ERR": "corrected_symbols"}
_BIN = re.compile(r"BIN ?(\d{1,2})(?!\d)\+?:?\s+(\S+)", re.IGNORECASE | re.ASCII)
_SAI = re.compile(r"SAI_PORT_STAT_(\w{1,60})['\":\s]{1,80}(\d{1,20})", re.ASCII)
_SAI_COUNTS = {
    "IF_IN_OCTETS": "rx_bytes",
    "IF_OUT_OCTETS": "tx_bytes",
    "IF_IN_DISCARDS": "rx_discards",
    "IF_OUT_DISCARDS": "tx_discards",
    "IF_IN_ERRORS": "rx_errors",
    "IF_OUT_ERRORS": "tx_errors",
}


def _fec_statistics(source: Source) -> Rows:
    head: list[str] = []
    for line in source.lines:
        # `FLR(P) (Accuracy)` and `7.81e-10 (89%)` are one cell each.
        cells = [cell for cell in line.split() if not cell.startswith("(")]
        if "FEC_CORR" in cells:
            head = cells
        elif len(cells) == len(head) > 0 and _PORT.fullmatch(cells[0]):
            said = dict(zip(head, cells, strict=True))
            top = f.real(said.get("FEC_MAX_T"))
            row = {
                "up": {"U": True, "D": False, "X": False}.get(said.get("STATE", "")),
                "raw_ber": f.ber(said.get("FEC_PRE_BER")),
                "effective_ber": f.ber(said.get("FEC_POST_BER")),
                "frame_loss": f.ber(said.get("FLR(O)")),
                "predicted_frame_loss": f.ber(said.get("FLR(P)")),
                "top_bin": int(top) if top is not None and 0 <= top <= 16 else None,
            }
            yield COUNTERS, {"port": cells[0], "tool": "sonic-fec"} | row | f.counted(said, _FEC)


def _histogram(source: Source) -> Rows:
    """EOS prints the same table, under the name of each port."""
    for named, part in f.sections(source):
        for port, lines in f.blocks(part.lines, re.compile(r"^(Ethernet[\d/]{1,12}):?$")):
            whose = {"port": port or named, "tool": "histogram"}
            for found in filter(None, (_BIN.match(line.strip()) for line in lines)):
                yield BINS, whose | {"low": int(found[1]), "high": int(found[1]), "codewords": f.whole(found[2])}


def _pauses(source: Source) -> Rows:
    ports, way = defaultdict[str, dict[int, Row]](lambda: defaultdict(dict)), ""
    for cells in map(str.split, source.lines):
        if "PFC0" in cells:
            way = "rx" if "Rx" in cells else "tx" if "Tx" in cells else ""
        elif way and len(cells) == 9 and _PORT.fullmatch(cells[0]):
            for priority, cell in enumerate(cells[1:]):
                ports[cells[0]][priority][f"{way}_pauses"] = f.whole(cell)
        elif cells and cells[0] == "IFACE":
            way = ""
    for port, rows in ports.items():
        yield from f.numbered(PRIORITIES, {"port": port, "tool": "sonic-pfc"}, rows, "priority")


def _database(source: Source) -> Rows:
    if counts := f.counted(dict(_SAI.findall(source.text)), _SAI_COUNTS):
        yield COUNTERS, {"tool": "sonic-database"} | counts


def _transceivers(source: Source) -> Rows:
    for port, lines in f.blocks(source.lines, re.compile(r"^(\S{1,40}): SFP EEPROM"))[1:]:
        said, whose, lanes = f.pairs(lines), {"port": port, "tool": "sonic"}, defaultdict[int, Row](dict)
        for name, value in said.items():
            if found := re.fullmatch(r"([rt]x)([1-8]?)power", name):
                lanes[int(found[2] or 1) - 1][f"{found[1]}_dbm"] = f.dbm(value)
        if not lanes and "vendor pn" not in said:
            continue
        names = {"identifier": "identifier", "vendor": "vendor name", "part": "vendor pn", "serial": "vendor sn"}
        module: Row = {column: f.words(said.get(name)) for column, name in names.items()}
        kinds = ("connector", "media interface technology", "specification compliance")
        module |= {"copper": f.is_copper(*map(said.get, kinds)), "temperature_c": f.real(said.get("temperature"))}
        for level in ("alarm", "warning"):
            module[f"high_{level}_c"] = f.real(said.get(f"temphigh{level}"))
            for way, side in (("rx", "low"), ("rx", "high"), ("tx", "low"), ("tx", "high")):
                module[f"{way}_{side}_{level}_dbm"] = f.dbm(said.get(f"{way}power{side}{level}"))
        yield MODULES, whose | module
        if not module["copper"]:
            yield from f.numbered(LIGHT, whose, lanes)


_SHOW = "show interfaces"
FORMATS = (
    Format("sonic-fec", f"{_SHOW} counters fec-stats", (COUNTERS,), ("FEC_CORR ",), _fec_statistics),
    Format("fec-histogram", f"{_SHOW} counters fec-histogram PORT", (BINS,), ("Errors Per Codeword",), _histogram),
    Format("sonic-pfc", "show pfc counters", (PRIORITIES,), (" PFC0",), _pauses),
    Format(
        "sonic-counters",
        "sonic-db-cli COUNTERS_DB hgetall",
        (COUNTERS,),
        ("SAI_PORT_STAT_IF_",),
        _database,
    ),
    Format(
        "sonic-transceivers",
        f"{_SHOW} transceiver eeprom --dom",
        (MODULES, LIGHT),
        ("SFP EEPROM",),
        _transceivers,
    ),
)
