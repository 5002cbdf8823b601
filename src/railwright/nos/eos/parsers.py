"""The formats that EOS prints, and what each parser was checked against."""

from railwright.nos.eos import bgp, cabling, link_health
from railwright.nos.shared import fec_histogram, industry_cli
from railwright.nos.shared.versions import VERSION, show_version
from railwright.nos.system import Parsers

_VERSION = show_version(
    "eos",
    "EOS",
    ("Software image version", '"internalVersion"'),
    rf"^[ \t]*Software image version:[ \t]+{VERSION}",
    r'"internalVersion": ?"(\d[\w.]{0,40})',
)
PARSERS = Parsers(
    formats={
        "cabling": (*cabling.FORMATS, *industry_cli.FORMATS),
        "links": (*link_health.FORMATS, fec_histogram.FORMAT),
        "hosts": (_VERSION,),
        "performance": (bgp.FORMAT,),
    },
    checked_against={
        **industry_cli.CHECKED_AGAINST,
        **fec_histogram.CHECKED_AGAINST,
        **dict.fromkeys(("eos-lldp-json", "eos-interfaces-json", "eos-counters", "switch-mac-table-json"), "Captures"),
        **dict.fromkeys(("eos-lldp", "eos-lldp-detail", "eos-phy-json", "show-version"), "Fixtures"),
        **dict.fromkeys(("eos-transceivers", "eos-transceiver-limits", "eos-transceivers-json"), "Fixtures"),
        "eos-bgp-summary": "Fixtures of numbered peers; by eye, the names of unnumbered ones",
    },
    polled_tool=link_health.PHY,
)
