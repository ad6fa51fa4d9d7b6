"""From results to sentences, and to the page with its figures and table files."""
