"""Running a design on Slurm: what to queue, queuing it, and what became of it."""
