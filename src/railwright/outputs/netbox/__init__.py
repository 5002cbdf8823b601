"""A design in NetBox: what should be there, what is, and the writes between the two."""
