"""Each item against doing nothing, which gives the scores a zero."""
