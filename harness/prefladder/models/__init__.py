"""Checkpoints as models to ask: their weights, their prompts, and the back ends that run them."""
