"""One folder for each network operating system."""
