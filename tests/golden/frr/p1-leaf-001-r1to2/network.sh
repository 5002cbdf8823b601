#!/bin/sh
# The interfaces of p1-leaf-001-r1to2. Run it once at boot, before FRR.
set -eu

sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.fib_multipath_hash_policy=1 \
  net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 net.ipv4.conf.all.ignore_routes_with_linkdown=1

ip -batch - <<'END'
link set lo up
address add 10.0.1.49/32 dev lo
link set swp1s0 alias r001-node1:eth_r0 mtu 9000 up
address add 10.0.0.129/31 dev swp1s0
link set swp1s1 alias r001-node1:eth_r1 mtu 9000 up
address add 10.0.0.137/31 dev swp1s1
link set swp2s0 alias r001-node2:eth_r0 mtu 9000 up
address add 10.0.0.131/31 dev swp2s0
link set swp2s1 alias r001-node2:eth_r1 mtu 9000 up
address add 10.0.0.139/31 dev swp2s1
link set swp3s0 alias r001-node3:eth_r0 mtu 9000 up
address add 10.0.0.133/31 dev swp3s0
link set swp3s1 alias r001-node3:eth_r1 mtu 9000 up
address add 10.0.0.141/31 dev swp3s1
link set swp4s0 alias r001-node4:eth_r0 mtu 9000 up
address add 10.0.0.135/31 dev swp4s0
link set swp4s1 alias r001-node4:eth_r1 mtu 9000 up
address add 10.0.0.143/31 dev swp4s1
link set swp33s0 alias p1-spine-01:swp1s0 mtu 9216 up
link set swp33s1 alias p1-spine-01:swp1s1 mtu 9216 up
link set swp34s0 alias p1-spine-02:swp1s0 mtu 9216 up
link set swp34s1 alias p1-spine-02:swp1s1 mtu 9216 up
END

nft -f - <<'END'
table ip zones {
  chain tenant-1 {
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.128/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.136/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.144/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.152/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.160/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.168/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.176/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.184/30 accept
    ip saddr 0.0.0.0/0 ip daddr 0.0.0.0/0 drop
  }
  chain unsold-1 {
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.132/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.140/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.148/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.156/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.164/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.172/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.180/30 accept
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.188/30 accept
    ip saddr 0.0.0.0/0 ip daddr 0.0.0.0/0 drop
  }
  chain inbound {
    type filter hook prerouting priority raw; policy accept;
    iifname "swp1s0" jump tenant-1
    iifname "swp1s1" jump tenant-1
    iifname "swp2s0" jump tenant-1
    iifname "swp2s1" jump tenant-1
    iifname "swp3s0" jump unsold-1
    iifname "swp3s1" jump unsold-1
    iifname "swp4s0" jump unsold-1
    iifname "swp4s1" jump unsold-1
  }
}
END
