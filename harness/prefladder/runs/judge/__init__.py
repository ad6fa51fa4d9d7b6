"""Labelling by a model."""
