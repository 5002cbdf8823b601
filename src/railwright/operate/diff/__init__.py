"""What changes between two designs, and the work that it takes."""
