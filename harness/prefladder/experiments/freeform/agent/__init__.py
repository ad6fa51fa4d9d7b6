"""Episodes: playing them, and their logs."""
