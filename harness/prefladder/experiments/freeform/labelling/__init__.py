"""What a judge is asked about essays and episodes."""
