"""A study, its items and wordings, and a ladder, made into trials."""
