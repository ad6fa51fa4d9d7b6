"""Following a training run: scoring each step as it is saved, from another process."""
