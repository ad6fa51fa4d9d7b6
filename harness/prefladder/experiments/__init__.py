"""Each kind of experiment, whole, in a folder of its own."""
