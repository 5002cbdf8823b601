"""NVLink partitions, InfiniBand partition keys, and what Slurm and Kubernetes are told."""
