"""A log of prompts: reading it, grouping it into topics, and drawing the prompts to ask."""
