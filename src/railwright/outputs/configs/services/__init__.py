"""The services that a cluster boots from: DHCP, DNS, time and the access policy."""
