"""Reading users' files: the one place that knows about compression, encodings, separators and size limits."""
