"""The design: its tables, their storage, and tracing an identifier through them."""
