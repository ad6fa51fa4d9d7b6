"""What a run folder lacks, asked of a back end and kept as records; with judges, and Slurm."""
