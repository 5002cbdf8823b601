"""The design: its tables, how they are stored, and following an identifier through them."""
