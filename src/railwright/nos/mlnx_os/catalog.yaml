port_names:
  mlnx-os: {whole: "1/{cage}/1", split: "1/{cage}/{port1}", management: mgmt0}
