"""From a run's records to its results: conditions, measures, contrasts, checks and power."""
