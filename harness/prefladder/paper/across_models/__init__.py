"""Checkpoints of one or several runs, side by side."""
