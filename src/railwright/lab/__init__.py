"""Stand-ins for a real cluster: the twin, and synthetic evidence."""
