#!/bin/sh
# The interfaces of p1-spine-01. Run it once at boot, before FRR.
set -eu

sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.fib_multipath_hash_policy=1 \
  net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 net.ipv4.conf.all.ignore_routes_with_linkdown=1

ip -batch - <<'END'
link set lo up
address add 10.0.1.53/32 dev lo
link set swp1s0 alias p1-leaf-001-r1to2:swp33s0 mtu 9216 up
link set swp1s1 alias p1-leaf-001-r1to2:swp33s1 mtu 9216 up
link set swp2s0 alias p1-leaf-001-r3to4:swp33s0 mtu 9216 up
link set swp2s1 alias p1-leaf-001-r3to4:swp33s1 mtu 9216 up
link set swp3s0 alias p1-leaf-001-r5to6:swp33s0 mtu 9216 up
link set swp3s1 alias p1-leaf-001-r5to6:swp33s1 mtu 9216 up
link set swp4s0 alias p1-leaf-001-r7to8:swp33s0 mtu 9216 up
link set swp4s1 alias p1-leaf-001-r7to8:swp33s1 mtu 9216 up
END
