"""Importers for factory inventories and for the wire maps of existing clusters."""
