"""What the API's functions do. A job joins a kind, tracking and reports; the CLI and the MLproject only call it."""
