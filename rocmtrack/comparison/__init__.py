"""What changed between runs, whether it is real, and what changed with it. Written once, against the case table."""
