# r001-tray01: copy to /etc/netplan/60-cluster.yaml, with mode 600.
network:
  version: 2
  renderer: networkd
  ethernets:
    "eth_r0_p0":  # 400G to p1-leaf-001-r1:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.0.0/31]
      routing-policy: [{from: 10.0.0.0, table: 101, priority: 101}]
      routes:
        - {to: 10.0.0.0/24, via: 10.0.0.1, table: 101}
        - {to: 10.0.0.0/24, via: 10.0.0.1, metric: 101}
        - {to: 10.0.0.0/26, via: 10.0.0.1, metric: 101}
    "eth_r0_p1":  # 400G to p2-leaf-001-r1:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.1.0/31]
      routing-policy: [{from: 10.0.1.0, table: 102, priority: 102}]
      routes:
        - {to: 10.0.1.0/24, via: 10.0.1.1, table: 102}
        - {to: 10.0.1.0/24, via: 10.0.1.1, metric: 102}
        - {to: 10.0.1.0/26, via: 10.0.1.1, metric: 102}
    "eth_r1_p0":  # 400G to p1-leaf-001-r2:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.0.64/31]
      routing-policy: [{from: 10.0.0.64, table: 103, priority: 103}]
      routes:
        - {to: 10.0.0.0/24, via: 10.0.0.65, table: 103}
        - {to: 10.0.0.0/24, via: 10.0.0.65, metric: 103}
        - {to: 10.0.0.64/26, via: 10.0.0.65, metric: 103}
    "eth_r1_p1":  # 400G to p2-leaf-001-r2:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.1.64/31]
      routing-policy: [{from: 10.0.1.64, table: 104, priority: 104}]
      routes:
        - {to: 10.0.1.0/24, via: 10.0.1.65, table: 104}
        - {to: 10.0.1.0/24, via: 10.0.1.65, metric: 104}
        - {to: 10.0.1.64/26, via: 10.0.1.65, metric: 104}
    "eth_r2_p0":  # 400G to p1-leaf-001-r3:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.0.128/31]
      routing-policy: [{from: 10.0.0.128, table: 105, priority: 105}]
      routes:
        - {to: 10.0.0.0/24, via: 10.0.0.129, table: 105}
        - {to: 10.0.0.0/24, via: 10.0.0.129, metric: 105}
        - {to: 10.0.0.128/26, via: 10.0.0.129, metric: 105}
    "eth_r2_p1":  # 400G to p2-leaf-001-r3:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.1.128/31]
      routing-policy: [{from: 10.0.1.128, table: 106, priority: 106}]
      routes:
        - {to: 10.0.1.0/24, via: 10.0.1.129, table: 106}
        - {to: 10.0.1.0/24, via: 10.0.1.129, metric: 106}
        - {to: 10.0.1.128/26, via: 10.0.1.129, metric: 106}
    "eth_r3_p0":  # 400G to p1-leaf-001-r4:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.0.192/31]
      routing-policy: [{from: 10.0.0.192, table: 107, priority: 107}]
      routes:
        - {to: 10.0.0.0/24, via: 10.0.0.193, table: 107}
        - {to: 10.0.0.0/24, via: 10.0.0.193, metric: 107}
        - {to: 10.0.0.192/26, via: 10.0.0.193, metric: 107}
    "eth_r3_p1":  # 400G to p2-leaf-001-r4:swp1s0
      mtu: 9000
      optional: true
      addresses: [10.0.1.192/31]
      routing-policy: [{from: 10.0.1.192, table: 108, priority: 108}]
      routes:
        - {to: 10.0.1.0/24, via: 10.0.1.193, table: 108}
        - {to: 10.0.1.0/24, via: 10.0.1.193, metric: 108}
        - {to: 10.0.1.192/26, via: 10.0.1.193, metric: 108}
    "enP22s22f0np0":  # 400G to conv-leaf-001a:swp1s0
      mtu: 9000
    "enP22s22f1np1":  # 400G to conv-leaf-001b:swp1s0
      mtu: 9000
  bonds:
    bond0:
      interfaces: ["enP22s22f0np0", "enP22s22f1np1"]
      parameters: {mode: 802.3ad, lacp-rate: fast, mii-monitor-interval: 100, transmit-hash-policy: layer3+4}
      nameservers: {addresses: [10.0.3.43, 10.0.3.44], search: ["test.internal"]}
      mtu: 9000
      addresses: [10.0.3.11/27]
      routes:
        - {to: 0.0.0.0/0, via: 10.0.3.1}
  vlans:
    storage0:
      id: 3500
      link: bond0
      mtu: 9000
      addresses: [10.0.3.75/27]
      routes:
        - {to: 10.0.3.184/29, via: 10.0.3.65}
