"""How each result of the API is laid out in a terminal. The layouts are generators, so `--json` runs none."""
