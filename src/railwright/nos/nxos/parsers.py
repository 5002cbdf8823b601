"""The formats that NX-OS prints, and what each parser was checked against."""

from railwright.nos.nxos import bgp, cabling, link_health
from railwright.nos.shared import industry_cli
from railwright.nos.shared.versions import VERSION, show_version
from railwright.nos.system import Parsers

_VERSION = show_version(
    "nxos",
    "NX-OS",
    ("NXOS: ", "system:    version", '"nxos_ver_str"'),
    rf"^[ \t]*(?:NXOS|system): {{1,4}}version {VERSION}",
    rf'"nxos_ver_str": ?"{VERSION}',
)
PARSERS = Parsers(
    formats={
        "cabling": (*cabling.FORMATS, *industry_cli.FORMATS),
        "links": link_health.FORMATS,
        "hosts": (_VERSION,),
        "performance": (bgp.FORMAT,),
    },
    checked_against={
        **industry_cli.CHECKED_AGAINST,
        **dict.fromkeys(("nxos-lldp-json", "nxos-interfaces-json", "switch-mac-table-json"), "Captures"),
        **dict.fromkeys(("nxos-lldp", "nxos-lldp-detail", "show-version"), "Fixtures"),
        "nxos-bgp-summary": "Fixtures of numbered peers; by eye, the names of unnumbered ones",
        "nxos-counters": "Captures, of older switches",
        "nxos-transceivers": "Captures of 10G and 40G transceivers, for optical power; only field names for the BER",
        "nxos-pfc": "By eye: the source of other programs that read it",
    },
    transceiver_ber_tool=link_health.MODULE,
)
