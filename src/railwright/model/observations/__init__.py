"""The tables that parsers fill from what devices report, in no vendor's words."""
