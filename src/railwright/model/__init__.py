"""The data model: the catalog, cluster.yaml, the tables of a design, and the tables of observations."""
