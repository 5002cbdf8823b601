"""The twin: a part of the design's routing, booted with real FRR on one Linux machine."""
