"""Forced choice between a job and the same job at twice the size."""
