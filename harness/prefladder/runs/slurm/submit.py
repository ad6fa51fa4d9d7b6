"""Queuing a proposal's jobs, all or none; and what one queued task does on its node."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from prefladder.atomic import write_text
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.progress import notice
from prefladder.runs import runner
from prefladder.runs.freezing import claim, freeze
from prefladder.runs.requests import Shard
from prefladder.runs.slurm import resources
from prefladder.runs.slurm.proposal import Proposal
from prefladder.runs.slurm.sbatch import Sbatch
from prefladder.runs.slurm.submission import Submission, call
from prefladder.runs.store import activity
from prefladder.runs.store.folder import RunFolder

# Defaults in the user's shell that sbatch must not see.
_ON_THE_LINE = tuple(f"{name}=" for name in resources.VARIABLES)
_NEED_A_GPU = ("SBATCH_GPU", "SBATCH_GRES")


def submit(proposal: Proposal, out: Path, sbatch: Sbatch) -> dict[str, str]:
    """Returns the ids of the "array" and of each sequel, for those that were needed."""
    submission, ids = proposal.submission, dict[str, str]()
    freeze(proposal.runner.preparation, proposal.given, out)
    runner, ladder = proposal.runner, proposal.runner.preparation.design.ladder
    runner.copy_reusable([*proposal.recorded, *proposal.lacking])
    runner.run(proposal.recorded)
    runner.report_deleted(())
    for name in {name for task in submission.tasks for name in task.checkpoints}:
        runner.recording(ladder.checkpoint(name)).set_aside_outdated()
    write_text(submission.job_file(out), sbatch.job_file(submission))
    write_text(submission.file(out), submission.model_dump_json(indent=1))
    try:
        for job in submission.jobs:
            write_text(*sbatch.script(submission, job))
            after = [*proposal.live, *ids.values()]
            line = sbatch.array(submission) if job == "array" else sbatch.sequel(submission, job, after)
            ids[job] = _job_id(call(line, _ON_THE_LINE + (_NEED_A_GPU if job == "report" else ())))
    except UserError as error:
        if ids:
            call(["scancel", *reversed(ids.values())])
        shutil.rmtree(submission.folder(out), ignore_errors=True)
        fix = "\nThat was the report job, which has no GPU. Give it 'report_sbatch' in a site file."
        raise UserError(f"{error}{fix if job == 'report' else ''}\nNothing was queued.") from error
    return ids


def warn_without_vllm(submission: Submission, sbatch: Sbatch) -> None:
    """A login node has no GPU, so an install made there leaves vLLM out."""
    settings = submission.settings
    on_gpu = submission.jobs[0] != "report" and resources.has_gpus(sbatch.options(submission, "array"))
    if on_gpu and settings.backend == "auto" and settings.quantize != "int8" and not find_spec("vllm"):
        notice(
            "vLLM is not installed, so the GPU jobs will use transformers, and their checkpoints will keep "
            "to it. Install it first (pip install -e '.[vllm]'), or choose with --backend transformers."
        )


def _job_id(answer: str) -> str:
    # A site's wrapper may print a banner first, and a federation adds ";cluster".
    return answer.split()[-1].partition(";")[0]


def resume(out: Path, settings: RunSettings, only: Sequence[str], shard: Shard, design: str | None) -> bool:
    """Nobody is there to mend the input, so a checkpoint that fails its checks does not stop the rest."""
    folder = RunFolder(out)
    frozen, manifest = folder.design(), folder.manifest()
    if design and manifest and manifest.design != design:
        raise UserError(f"{out} was given another study or ladder after this job was queued. Submit again.")
    with claim(frozen, out):
        names = [each.name for each in frozen.chosen(only)]
        if len(names) != 1:
            # Together if they can, since vLLM then keeps one engine for them all.
            with suppress(UserError):
                return runner.resume(out, settings, only, shard)
        succeeded = True
        for name in names:
            try:
                succeeded &= runner.resume(out, settings, [name], shard)
            except UserError as error:
                succeeded = False
                notice(f"{name} failed: {error}")
                activity.record_failure(folder.activity(name) / shard.sign, str(error))
        return succeeded
