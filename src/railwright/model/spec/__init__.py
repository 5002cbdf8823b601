"""cluster.yaml to a typed Spec, with located errors."""
