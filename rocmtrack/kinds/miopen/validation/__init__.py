"""Running MIOpen's problems again, and reading command lists and driver output."""
