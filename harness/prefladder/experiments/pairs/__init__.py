"""Forced choice between two items."""
