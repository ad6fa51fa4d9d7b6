#!/bin/bash
# Writes a run's report, with no GPU. "afterany" starts it even if a task failed:
#
#   array=$(sbatch --parsable --array=0-3 scripts/slurm/run.sbatch smollm2-135m --study quick --out DIR)
#   sbatch --dependency=afterany:$array scripts/slurm/report.sbatch DIR
#
#SBATCH --job-name=prefladder-report
#SBATCH --cpus-per-task=2
#SBATCH --mem=16G
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -e

# `prefladder status` reads the lines that begin "job:".
echo "job: started on $HOSTNAME, attempt $((${SLURM_RESTART_COUNT:-0} + 1))"
trap 'echo "job: exit status $?"' EXIT

# Load modules here, if your site needs any.
PATH=$PATH:$PWD/.venv/bin
prefladder=(prefladder)

if [[ $1 == --submitted ]]; then
    # From `prefladder submit`, whose file has the site's setup and reads the other arguments.
    source "$2"
    set -- "$out" "${@:9}"
fi

HF_HUB_OFFLINE=1 "${prefladder[@]}" report "$@"
