#!/bin/sh
# The interfaces of oob-leaf-001a. Run it once at boot, before FRR.
set -eu

sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.fib_multipath_hash_policy=1 \
  net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 net.ipv4.conf.all.ignore_routes_with_linkdown=1

ip -batch - <<'END'
link set lo up
address add 10.0.1.59/32 dev lo
link add facility up type vrf table 1001
route add unreachable default metric 4278198272 vrf facility
link add vlan3006_l3 address 02:52:0a:00:01:3b master facility up type bridge
link add vni5006 mtu 9216 master vlan3006_l3 up type vxlan id 5006 dstport 4789 local 10.0.1.59 nolearning tos inherit
link set vni5006 type bridge_slave learning off neigh_suppress on
link add oob up type vrf table 1002
route add unreachable default metric 4278198272 vrf oob
link add vlan3001_l3 address 02:52:0a:00:01:3b master oob up type bridge
link add vni5001 mtu 9216 master vlan3001_l3 up type vxlan id 5001 dstport 4789 local 10.0.1.59 nolearning tos inherit
link set vni5001 type bridge_slave learning off neigh_suppress on
link set swp1 alias n001-mgmt1:swp49 mtu 9216 up
link set swp2 alias m001-mgmt1:swp49 mtu 9216 up
link set swp62 alias oob-leaf-001b:swp62 mtu 9216 up
link set swp63 alias oob-leaf-001b:swp63 mtu 9216 up
link set swp64 alias operator-gateway:port1 mtu 1500 master oob up
address add 10.0.1.80/31 dev swp64
END
