"""Keeping watch: an exporter for Prometheus over a folder of readings, with its alert rules and its dashboard."""
