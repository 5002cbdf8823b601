# What r001-nvsw1 must be set to. No device loads this file.
ports:
  "bmc": {to: "r001-mgmt1:swp28", speed_gbps: 1, mtu: 1500, address: 10.0.2.38/26, gateway: 10.0.2.1}
  "eth0": {to: "r001-mgmt2:swp28", speed_gbps: 1, mtu: 1500, address: 10.0.2.102/26, gateway: 10.0.2.65}
  "eth1": {to: "r001-mgmt1:swp29", speed_gbps: 1, mtu: 1500, address: 10.0.2.39/26, gateway: 10.0.2.1}
dns_and_time: [10.0.3.98, 10.0.3.99]
