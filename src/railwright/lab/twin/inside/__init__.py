"""The program that runs inside the twin's namespaces. It uses only the standard library, so that it starts quickly."""
