"""Errors, findings, units and wording that every other layer shares."""
