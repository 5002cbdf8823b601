"""The formats that Cumulus Linux prints besides those of Linux and FRR, and what each parser was checked against."""

from railwright.nos.cumulus import link_health
from railwright.nos.shared import nvue
from railwright.nos.system import Parsers

PARSERS = Parsers(
    formats={"cabling": nvue.CABLING, "links": link_health.FORMATS, "hosts": (nvue.VERSION,)},
    checked_against={
        **nvue.CHECKED_AGAINST,
        **dict.fromkeys(
            ("nvue-phy", "nvue-roce", "nvue-errors"), "The manual, for Cumulus Linux's text; not JSON or NVOS"
        ),
        "nvue-transceiver": "The manual, for text; not JSON",
        "nvue-counters": "By eye: the manual, for text; not JSON",
        "l1-show": "By eye: the manual, for copper; not optical power",
    },
)
