port_names:
  nvos: {whole: "sw{cage}p1", split: "sw{cage}p{port1}", management: eth0}
