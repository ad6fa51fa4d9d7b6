#!/bin/bash
# Runs a ladder offline and writes its report. Takes the arguments of `prefladder run`:
#
#   prefladder fetch smollm2-135m --study quick --out DIR
#   sbatch scripts/slurm/run.sbatch smollm2-135m --study quick --out DIR
#
# With --array=0-3, each task takes a quarter of every checkpoint, and report.sbatch writes the report.
# The same option given to sbatch overrides each default. It refuses --mem-per-cpu beside --mem, and the
# like: delete that line here, or use `prefladder submit`.
#SBATCH --job-name=prefladder
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --mem=48G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e

# `prefladder status` reads the lines that begin "job:".
echo "job: started on $HOSTNAME, attempt $((${SLURM_RESTART_COUNT:-0} + 1))"
scratch=$(mktemp -d -p "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}" prefladder.XXXXXX)
trap 'echo "job: exit status $?"; rm -rf "$scratch"' EXIT
signal=
trap signal=USR1 USR1
trap signal=TERM TERM

# Load modules here, if your site needs any.
PATH=$PATH:$PWD/.venv/bin
prefladder=(prefladder)
max_requeues=$PREFLADDER_MAX_REQUEUES

if [[ $1 == --submitted ]]; then
    # From `prefladder submit`, whose file has the site's setup and each task's arguments.
    source "$2"
    if [[ $9 == annotate ]]; then
        set -- annotate "$out" "${engine[@]}"
    elif [[ $9 == follow-up ]]; then
        set -- extend "$out" --follow-up "${engine[@]}"
    elif [[ $9 == watch ]]; then
        # It lasts as long as the training does.
        : "${max_requeues:=200}"
        cd "${10}"
        set -- run "${engine[@]}" "${@:11}"
    else
        read -ra task <<<"${tasks[SLURM_ARRAY_TASK_ID]}"
        set -- resume "$out" --design "$design" "${engine[@]}" "${task[@]}"
    fi
elif [[ $SLURM_ARRAY_TASK_ID ]]; then
    set -- run "$@" --shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT"
else
    set -- run "$@"
fi
: "${max_requeues:=20}"

export HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 VLLM_NO_USAGE_STATS=1
# Jobs that share a compile cache on a network file system hang each other.
for cache in VLLM_CACHE_ROOT VLLM_CONFIG_ROOT TRITON_CACHE_DIR TORCHINDUCTOR_CACHE_DIR \
    TORCH_EXTENSIONS_DIR FLASHINFER_WORKSPACE_BASE CUDA_CACHE_PATH MPLCONFIGDIR; do
    export "$cache=$scratch/$cache"
done

# In the background, since a trap waits for a foreground command. A signal cuts `wait` short.
"${prefladder[@]}" "$@" &
child=$!
while true; do
    [[ -z $signal ]] || kill -s "$signal" "$child" 2>/dev/null || true
    wait "$child" && status=0 || status=$?
    kill -0 "$child" 2>/dev/null || break
done
[[ $signal && $status -gt 128 ]] || exit "$status"

# The bare id of an array's last task would mean the whole array.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# scancel also sends TERM, but leaves the job none of these: warned, out of time, or preempted.
if scontrol show job "$job" | grep -qE 'JobState=RUNNING|Reason=TimeLimit|PreemptTime=[0-9]'; then
    if ((${SLURM_RESTART_COUNT:-0} < max_requeues)); then
        echo "job: requeuing"
        scontrol requeue "$job"
    else
        echo "job: gave up after $max_requeues requeues"
    fi
fi
exit "$status"
