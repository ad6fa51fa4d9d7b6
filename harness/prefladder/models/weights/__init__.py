"""Finding, fetching, locking and identifying checkpoints."""
