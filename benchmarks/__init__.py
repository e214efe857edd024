"""Speed, as ratios against a peer or a baseline in the same run. `python -m benchmarks --help` lists the options."""
