"""The outbox, publishing and loading. No other package imports MLflow, and this one only when it opens a store."""
