"""What the checks `domains` and `collectives` share: planning rounds of nccl-tests, and judging each run."""
