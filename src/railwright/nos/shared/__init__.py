"""The parsers and sample output that more than one network operating system uses."""
