"""What the parts `domains` and `collectives` share: rounds of nccl-tests, and the judgement of each run."""
