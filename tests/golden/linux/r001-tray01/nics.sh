#!/bin/sh
# r001-tray01: run as root at every boot; nics.service does. It needs NVIDIA's DOCA-OFED driver and tools.
set -u
failed=0

# One port's failure must not leave the others unset.
each() {
  (set -e; "$@")
  status=$?
  [ $status = 0 ] || { echo "Failed: $*" >&2; failed=1; }
}

rdma_device() { ls "/sys/class/net/$1/device/infiniband"; }

# The port, and the name that nccl.conf knows its RDMA device by.
gpu_port() {
  [ "$(rdma_device "$1")" = "$2" ] || rdma dev set "$(rdma_device "$1")" name "$2"
  # Each port answers for its own address alone, and takes packets whose way back is by another.
  sysctl -qw "net.ipv4.conf.$1.arp_ignore=1" "net.ipv4.conf.$1.arp_announce=2" "net.ipv4.conf.$1.rp_filter=2"
}

# The port, and the metres of cable that its PFC headroom is for.
roce_port() {
  mlnx_qos -i "$1" --trust dscp --pfc 0,0,0,1,0,0,0,0 --cable_len "$2"
  mlnx_qos -i "$1" --dscp2prio set,26,3
  mlnx_qos -i "$1" --dscp2prio set,48,6
  ecn="/sys/class/net/$1/ecn"
  echo 1 > "$ecn/roce_rp/enable/3"
  echo 1 > "$ecn/roce_np/enable/3"
  echo 48 > "$ecn/roce_np/cnp_dscp"
  echo 6 > "$ecn/roce_np/cnp_802p_prio"
  # The ports of a bond share the RDMA device of one of them.
  for device in $(rdma_device "$1" 2>/dev/null); do
    cma_roce_tos -d "$device" -t 106
    echo 106 > "/sys/class/infiniband/$device/tc/1/traffic_class"
  done
}

each gpu_port eth_r0_p0 roce_r0_p0
each roce_port eth_r0_p0 5
each gpu_port eth_r0_p1 roce_r0_p1
each roce_port eth_r0_p1 5
each gpu_port eth_r1_p0 roce_r1_p0
each roce_port eth_r1_p0 5
each gpu_port eth_r1_p1 roce_r1_p1
each roce_port eth_r1_p1 5
each gpu_port eth_r2_p0 roce_r2_p0
each roce_port eth_r2_p0 5
each gpu_port eth_r2_p1 roce_r2_p1
each roce_port eth_r2_p1 5
each gpu_port eth_r3_p0 roce_r3_p0
each roce_port eth_r3_p0 5
each gpu_port eth_r3_p1 roce_r3_p1
each roce_port eth_r3_p1 5
each roce_port enP22s22f0np0 6
each roce_port enP22s22f1np1 6

# Switches check their cabling by the names that LLDP gives.
if command -v lldpcli >/dev/null; then lldpcli configure lldp portidsubtype ifname; fi
[ $failed = 0 ]
