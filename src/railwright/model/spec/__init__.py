"""Parsing of cluster.yaml into a typed Spec, with errors that name their line."""
