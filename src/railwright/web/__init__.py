"""The explorer: pages rendered on the server, from the same drawings as the report."""
