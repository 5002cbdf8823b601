port_names:
  toy: {whole: "port{cage}", split: "port{cage}/{port1}", management: mgmt0}
systems:
  toy: {title: ToyOS, most_mtu: 9216, most_paths: 64, bond: "lag{number}", lacks: [ztp], source: made up, evidence: your own}
switches:
  TOY-64:
    vendor: NVIDIA  # It takes that maker's transceivers.
    description: Ethernet switch, 64 OSFP at 800G
    protocol: ethernet
    os: toy
    cages: [{kind: osfp-sn5600, count: 64}]
    height_ru: 2
    typical_w: 900
    weight_kg: 20
    source: made up
    evidence: your own
