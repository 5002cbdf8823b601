"""Running a cluster: diffs, baselines, history and monitoring."""
