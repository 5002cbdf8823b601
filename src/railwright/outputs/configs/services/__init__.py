"""The services that a cluster boots from: DHCP, DNS, time and the access policy."""

from railwright.nos.rendering import Templates

TEMPLATES = Templates(__package__)
