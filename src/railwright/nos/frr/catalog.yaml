port_names:
  frr: {whole: "swp{cage}", split: "swp{cage}s{port0}", management: eth0}

systems:
  frr:
    title: Linux with FRR
    lacks: [breakouts, roce, headroom, watchdog, pause-factor, pause-threshold, adaptive-routing, ztp]
    most_mtu: 9216
    most_paths: 256
    bond: "bond{number}"
    source: https://docs.frrouting.org/en/stable-8.4/
    evidence: first-hand
