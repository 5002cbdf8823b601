"""Facts derived from a design: the bill of materials, bandwidth, power, costs and site readiness."""
