#!/bin/sh
# The interfaces of conv-leaf-001a. Run it once at boot, before FRR.
set -eu

sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.fib_multipath_hash_policy=1 \
  net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 net.ipv4.conf.all.ignore_routes_with_linkdown=1

ip -batch - <<'END'
link set lo up
address add 10.0.1.73/32 dev lo
link add border up type vrf table 1001
route add unreachable default metric 4278198272 vrf border
link add inband up type vrf table 1002
route add unreachable default metric 4278198272 vrf inband
link add vlan3002_l3 address 02:52:0a:00:01:49 master inband up type bridge
link add vni5002 mtu 9216 master vlan3002_l3 up type vxlan id 5002 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni5002 type bridge_slave learning off neigh_suppress on
link add storage up type vrf table 1003
route add unreachable default metric 4278198272 vrf storage
link add vlan3005_l3 address 02:52:0a:00:01:49 master storage up type bridge
link add vni5005 mtu 9216 master vlan3005_l3 up type vxlan id 5005 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni5005 type bridge_slave learning off neigh_suppress on
link add t1 up type vrf table 1004
route add unreachable default metric 4278198272 vrf t1
link add vlan3100_l3 address 02:52:0a:00:01:49 master t1 up type bridge
link add vni1000001 mtu 9216 master vlan3100_l3 up type vxlan id 1000001 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni1000001 type bridge_slave learning off neigh_suppress on
link add br_default mtu 9000 up type bridge vlan_filtering 1 vlan_default_pvid 0
link add bond1 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond1 alias r001-node1 master br_default up
link add bond2 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond2 alias r001-node2 master br_default up
link add bond3 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond3 alias r001-node3 master br_default up
link add bond4 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond4 alias r001-node4 master br_default up
link add bond501 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond501 alias support-001 master br_default up
link add bond502 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond502 alias support-002 master br_default up
link add bond503 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond503 alias support-003 master br_default up
link add bond504 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond504 alias support-004 master br_default up
link add bond505 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond505 alias support-005 master br_default up
link add bond506 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond506 alias support-006 master br_default up
link add bond507 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond507 alias support-007 master br_default up
link add bond508 mtu 9000 type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy layer3+4 ad_actor_system 44:38:39:ff:00:01
link set bond508 alias support-008 master br_default up
link set swp1s0 down
link set swp1s0 alias r001-node1:dpu1_p0 mtu 9000 master bond1
link set swp1s1 down
link set swp1s1 alias r001-node2:dpu1_p0 mtu 9000 master bond2
link set swp2s0 down
link set swp2s0 alias r001-node3:dpu1_p0 mtu 9000 master bond3
link set swp2s1 down
link set swp2s1 alias r001-node4:dpu1_p0 mtu 9000 master bond4
link set swp3s0 alias conv-leaf-001b:swp3s0 mtu 9216 up
link set swp3s1 alias conv-leaf-001b:swp3s1 mtu 9216 up
link set swp4s0 alias conv-leaf-001b:swp4s0 mtu 9216 up
link set swp4s1 alias conv-leaf-001b:swp4s1 mtu 9216 up
link set swp5s0 alias storage-001:port1 mtu 9000 master storage up
address add 10.0.1.77/31 dev swp5s0
link set swp6s0 down
link set swp6s0 alias support-001:nic1_p0 mtu 9000 master bond501
link set swp6s1 down
link set swp6s1 alias support-002:nic1_p0 mtu 9000 master bond502
link set swp6s2 down
link set swp6s2 alias support-003:nic1_p0 mtu 9000 master bond503
link set swp6s3 down
link set swp6s3 alias support-004:nic1_p0 mtu 9000 master bond504
link set swp7s0 down
link set swp7s0 alias support-005:nic1_p0 mtu 9000 master bond505
link set swp7s1 down
link set swp7s1 alias support-006:nic1_p0 mtu 9000 master bond506
link set swp7s2 down
link set swp7s2 alias support-007:nic1_p0 mtu 9000 master bond507
link set swp7s3 down
link set swp7s3 alias support-008:nic1_p0 mtu 9000 master bond508
link set swp8s0 alias edge-001:port1 mtu 1500 master border up
address add 10.0.1.64/31 dev swp8s0
link set swp8s1 alias edge-002:port1 mtu 1500 master border up
address add 10.0.1.68/31 dev swp8s1
link add vlan300 link br_default mtu 9000 type vlan id 300
link set vlan300 alias inband master inband up
address add 10.0.1.2/28 dev vlan300
link add vlan300-v0 link vlan300 address 44:38:39:ff:ff:01 type macvlan mode private
link set vlan300-v0 master inband up
address add 10.0.1.1/28 dev vlan300-v0 metric 1024
link add vni300001 mtu 9000 master br_default up type vxlan id 300001 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni300001 type bridge_slave learning off neigh_suppress on
link add vlan400 link br_default mtu 9000 type vlan id 400
link set vlan400 alias support master inband up
address add 10.0.0.194/27 dev vlan400
link add vlan400-v0 link vlan400 address 44:38:39:ff:ff:01 type macvlan mode private
link set vlan400-v0 master inband up
address add 10.0.0.193/27 dev vlan400-v0 metric 1024
link add vni400001 mtu 9000 master br_default up type vxlan id 400001 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni400001 type bridge_slave learning off neigh_suppress on
link add vlan500 link br_default mtu 9000 type vlan id 500
link set vlan500 alias storage master storage up
address add 10.0.1.18/28 dev vlan500
link add vlan500-v0 link vlan500 address 44:38:39:ff:ff:01 type macvlan mode private
link set vlan500-v0 master storage up
address add 10.0.1.17/28 dev vlan500-v0 metric 1024
link add vni500001 mtu 9000 master br_default up type vxlan id 500001 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni500001 type bridge_slave learning off neigh_suppress on
link add vlan3300 link br_default mtu 9000 type vlan id 3300
link set vlan3300 alias t1-inband master t1 up
address add 10.0.1.2/28 dev vlan3300
link add vlan3300-v0 link vlan3300 address 44:38:39:ff:ff:01 type macvlan mode private
link set vlan3300-v0 master t1 up
address add 10.0.1.1/28 dev vlan3300-v0 metric 1024
link add vni2000001 mtu 9000 master br_default up type vxlan id 2000001 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni2000001 type bridge_slave learning off neigh_suppress on
link add vlan3500 link br_default mtu 9000 type vlan id 3500
link set vlan3500 alias t1-storage master t1 up
address add 10.0.1.18/28 dev vlan3500
link add vlan3500-v0 link vlan3500 address 44:38:39:ff:ff:01 type macvlan mode private
link set vlan3500-v0 master t1 up
address add 10.0.1.17/28 dev vlan3500-v0 metric 1024
link add vni3000001 mtu 9000 master br_default up type vxlan id 3000001 dstport 4789 local 10.0.1.73 nolearning tos inherit
link set vni3000001 type bridge_slave learning off neigh_suppress on
END

bridge -batch - <<'END'
vlan add dev br_default vid 300 self
fdb add 44:38:39:ff:ff:01 dev br_default vlan 300 self local
vlan add dev vni300001 vid 300 pvid untagged
vlan add dev br_default vid 400 self
fdb add 44:38:39:ff:ff:01 dev br_default vlan 400 self local
vlan add dev vni400001 vid 400 pvid untagged
vlan add dev br_default vid 500 self
fdb add 44:38:39:ff:ff:01 dev br_default vlan 500 self local
vlan add dev vni500001 vid 500 pvid untagged
vlan add dev br_default vid 3300 self
fdb add 44:38:39:ff:ff:01 dev br_default vlan 3300 self local
vlan add dev vni2000001 vid 3300 pvid untagged
vlan add dev br_default vid 3500 self
fdb add 44:38:39:ff:ff:01 dev br_default vlan 3500 self local
vlan add dev vni3000001 vid 3500 pvid untagged
vlan add dev bond1 vid 3300 pvid untagged
vlan add dev bond1 vid 3500
vlan add dev bond2 vid 3300 pvid untagged
vlan add dev bond2 vid 3500
vlan add dev bond3 vid 300 pvid untagged
vlan add dev bond3 vid 500
vlan add dev bond4 vid 300 pvid untagged
vlan add dev bond4 vid 500
vlan add dev bond501 vid 400 pvid untagged
vlan add dev bond502 vid 400 pvid untagged
vlan add dev bond503 vid 400 pvid untagged
vlan add dev bond504 vid 400 pvid untagged
vlan add dev bond505 vid 400 pvid untagged
vlan add dev bond506 vid 400 pvid untagged
vlan add dev bond507 vid 400 pvid untagged
vlan add dev bond508 vid 400 pvid untagged
END
# Only the shared MAC may answer for the shared address.
echo 1 > /proc/sys/net/ipv4/conf/vlan300/arp_ignore
echo 1 > /proc/sys/net/ipv4/conf/vlan300-v0/arp_ignore
# Only the shared MAC may answer for the shared address.
echo 1 > /proc/sys/net/ipv4/conf/vlan400/arp_ignore
echo 1 > /proc/sys/net/ipv4/conf/vlan400-v0/arp_ignore
# Only the shared MAC may answer for the shared address.
echo 1 > /proc/sys/net/ipv4/conf/vlan500/arp_ignore
echo 1 > /proc/sys/net/ipv4/conf/vlan500-v0/arp_ignore
# Only the shared MAC may answer for the shared address.
echo 1 > /proc/sys/net/ipv4/conf/vlan3300/arp_ignore
echo 1 > /proc/sys/net/ipv4/conf/vlan3300-v0/arp_ignore
# Only the shared MAC may answer for the shared address.
echo 1 > /proc/sys/net/ipv4/conf/vlan3500/arp_ignore
echo 1 > /proc/sys/net/ipv4/conf/vlan3500-v0/arp_ignore

nft -f - <<'END'
table ip zones {
  chain from-unsold {
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.0/25 drop
    ip saddr 0.0.0.0/0 ip daddr 10.0.1.32/28 drop
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.224/27 drop
    ip saddr 0.0.0.0/0 ip daddr 10.0.1.0/28 drop
    ip saddr 0.0.0.0/0 ip daddr 10.0.1.16/28 drop
    ip saddr 0.0.0.0/0 ip daddr 0.0.0.0/0 accept
  }
  chain from-t1 {
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.0/25 drop
    ip saddr 0.0.0.0/0 ip daddr 10.0.1.32/28 drop
    ip saddr 0.0.0.0/0 ip daddr 10.0.0.224/27 drop
    ip saddr 10.0.1.11/32 ip daddr 0.0.0.0/0 accept
    ip saddr 10.0.1.12/32 ip daddr 0.0.0.0/0 accept
    ip saddr 10.0.1.27/32 ip daddr 0.0.0.0/0 accept
    ip saddr 10.0.1.28/32 ip daddr 0.0.0.0/0 accept
    ip saddr 0.0.0.0/32 ip daddr 255.255.255.255/32 accept
    ip saddr 0.0.0.0/0 ip daddr 0.0.0.0/0 drop
  }
  chain inbound {
    type filter hook prerouting priority raw; policy accept;
    iifname { "vlan300", "vlan300-v0" } jump from-unsold
    iifname { "vlan500", "vlan500-v0" } jump from-unsold
    iifname { "vlan3300", "vlan3300-v0" } jump from-t1
    iifname { "vlan3500", "vlan3500-v0" } jump from-t1
  }
}
END

# The relay discards what arrives on an interface without an address.
ip address add 169.254.1.1/32 scope link dev vlan3002_l3
ip vrf exec inband dhcrelay -4 -a --no-pid -iu vlan3002_l3 -iu vlan400 -id vlan300 -id vlan3300 -U vlan300 10.0.0.203
