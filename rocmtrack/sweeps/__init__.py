"""A sweep's plan, and running its cells here or through Slurm. Nothing in this package knows MLflow."""
