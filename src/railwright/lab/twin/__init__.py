"""The twin: a part of the design's network, booted with real FRR on one Linux machine."""
