"""InfiniBand discovery. LLDP neighbors, MAC tables and port states are each network operating system's own."""

from railwright.evidence.cabling import infiniband
from railwright.model.observations.command import Command

FORMATS = infiniband.FORMATS
COMMANDS = (Command("node", "ibnetdiscover.txt", "ibnetdiscover -p", root=True, protocol="infiniband", once=True),)
