"""What follows from a design: the order, bandwidth, power and the design rules."""
