"""NVLink partitions, InfiniBand partition keys, and what Slurm and Kubernetes are told."""

from railwright.nos.rendering import Templates

TEMPLATES = Templates(__package__)
