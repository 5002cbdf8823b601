# The parts of structured cabling. A plan makes up each part number from its fibre, connectors, polarity and length.
structured:
  GEN-JUMPER: &made
    vendor: generic
    description: Jumper
    source: made to order
    evidence: unconfirmed
    unconfirmed: {part number: a generic assembly}
  GEN-TRUNK: {<<: *made, description: Trunk}
  GEN-PANEL: {<<: *made, description: "1U panel, with key-up to key-down adapters"}
  GEN-HOUSING: {<<: *made, description: 1U housing for 12 cassettes}
  GEN-CASSETTE: {<<: *made, description: Breakout or shuffle cassette of straight polarity}
