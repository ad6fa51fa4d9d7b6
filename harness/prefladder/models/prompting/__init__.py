"""Wordings to messages to token ids, and replies back to choices."""
