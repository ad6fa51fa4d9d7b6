"""Engines that score and generate. Nothing here knows of experiments."""
