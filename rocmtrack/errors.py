"""Errors that the user can act on. The CLI prints them as one message, with no traceback."""


class RocmtrackError(Exception):
    """Bad input or usage. The message names the file, the cause and the way out."""

    exit_status = 2


class StoreError(RocmtrackError):
    """The MLflow store cannot be reached, or refused a request."""
