"""The program that runs within the twin's namespaces. It uses the standard library alone, and so starts at once."""
