"""Reading what others made: factory inventories, and the wire maps of clusters that exist."""
