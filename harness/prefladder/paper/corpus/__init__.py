"""Building an item set from Quora Question Pairs and from questions that a judge writes."""
