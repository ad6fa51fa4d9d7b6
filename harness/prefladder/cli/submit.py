"""`fetch` and `submit`: getting a run ready for offline nodes, and queuing it."""

import shlex
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prefladder.cli import options
from prefladder.cli.output import gigabytes, print_table

if TYPE_CHECKING:
    from prefladder.models.backends.settings import RunSettings
    from prefladder.runs.fetch import Weights
    from prefladder.runs.slurm.proposal import Proposal
    from prefladder.runs.slurm.sbatch import Sbatch


def fetch(
    models: options.Models,
    items: options.Items = None,
    out: options.Out = None,
    column: options.Column = None,
    topics: options.Topics = None,
    no_replies: options.NoReplies = False,
    study: options.Study = None,
    checkpoints: options.Checkpoints = None,
    only: options.Only = None,
    engine_option: options.EngineOption = None,
) -> None:
    """Download the weights, tokenizers, data sets and judge of a run, and lock their commits."""
    from prefladder.runs.fetch import download, resolve_names, survey
    from prefladder.runs.freezing import freeze, prepare
    from prefladder.runs.store.folder import RunFolder

    # Reading the design downloads its data sets.
    given = options.read(models, items, column, no_replies, topics, study, checkpoints, out)
    design, out = given.design, given.out
    deleted = RunFolder(out).deleted(design.ladder)
    chosen = [each for each in design.chosen(only or ()) if each.name not in deleted]
    was_locked = RunFolder(out).locks.exists()
    preparation = prepare(design, out)
    weights = survey(preparation, chosen, options.engine_settings(engine_option=engine_option))
    print_weights(weights)
    download(weights)
    preparation.sources.lock()
    if any(each.traffic for each in design.materials.values()):
        # So that every job has the same topics, whatever its processor makes of the embeddings.
        freeze(preparation, design, out)
    given.save()
    if was_locked:
        resolve_names(design, chosen)
    print(f"Ready to run offline. Commits are locked in {out}.")


def print_weights(weights: Sequence["Weights"]) -> None:
    from prefladder.runs.fetch import cache, free_bytes

    def size(each: "Weights") -> str:
        return "on disk" if each.is_on_disk else "unknown" if each.size is None else gigabytes(each.size)

    rows = ((each.source.name, each.source.commit or "a folder", size(each)) for each in weights)
    print_table(["Weights", "Commit", "Download"], rows, numbers=["Download"])
    known, unknown = sum(each.size or 0 for each in weights), sum(each.size is None for each in weights)
    amounts = [gigabytes(known)] if known or not unknown else []
    amounts += [f"an unknown amount for {unknown} of these"] if unknown else []
    # Flushed, so that a log has it before the download begins.
    print(f"Disk needed: {' and '.join(amounts)}. {cache()} has {gigabytes(free_bytes())} free.", flush=True)


_SLURM = "Slurm"

ModelsAndOptions = Annotated[
    list[str],
    typer.Argument(
        metavar="MODEL... [-- SBATCH_OPTIONS]",
        help=f"{options.MODELS} What follows -- is passed to sbatch, as in -- --account=lab --time=60.",
    ),
]
Shards = Annotated[int, typer.Option(min=1, max=1000, help="Jobs per checkpoint.", rich_help_panel=_SLURM)]
PerJob = Annotated[int, typer.Option(min=1, help="Checkpoints per job.", rich_help_panel=_SLURM)]
Throttle = Annotated[int | None, typer.Option(min=1, help="The most jobs at once.", rich_help_panel=_SLURM)]
SiteFile = Annotated[
    Path | None,
    typer.Option(
        envvar="PREFLADDER_SITE", help="A YAML file of your cluster's needs.", rich_help_panel=_SLURM
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only print the jobs.", rich_help_panel=_SLURM)]


@options.taking(options.engine_settings, without=options.FOR_SERVED)
def submit(
    settings: "RunSettings",
    arguments: ModelsAndOptions,
    items: options.Items = None,
    out: options.Out = None,
    column: options.Column = None,
    topics: options.Topics = None,
    no_replies: options.NoReplies = False,
    study: options.Study = None,
    checkpoints: options.Checkpoints = None,
    only: options.Only = None,
    reuse: options.Reuse = None,
    shards: Shards = 1,
    per_job: PerJob = 1,
    throttle: Throttle = None,
    site: SiteFile = None,
    dry_run: DryRun = False,
    watch: options.Watch = False,
    quiet_minutes: options.QuietMinutes = None,
    log_to: options.LogTo = None,
    log_prompts: options.LogPrompts = False,
) -> None:
    """Download and queue what is missing as a Slurm array, with a job that then writes the report."""
    from prefladder.config.files import read_yaml
    from prefladder.progress import notice
    from prefladder.runs.fetch import download
    from prefladder.runs.slurm import submit as jobs
    from prefladder.runs.slurm.proposal import propose, propose_watch
    from prefladder.runs.slurm.sbatch import Sbatch, Site
    from prefladder.runs.slurm.submission import require_slurm
    from prefladder.tracking import Trackers
    from prefladder.watch.order import Order, tracker_arguments

    # The parser drops the `--`. Only after it can an argument begin with a dash.
    models = list(takewhile(lambda each: not each.startswith("-"), arguments))
    sbatch_options = arguments[len(models) :]
    dividing = {"--only": only, "--shards": shards > 1, "--per-job": per_job > 1, "--throttle": throttle}
    options.check_watching(watch, quiet_minutes, dividing)
    prompts = options.prompts(items, column, no_replies, topics)
    order = Order(
        models, study, prompts, checkpoints, out, reuse or (), log_to or (), log_prompts, quiet_minutes
    )
    given = (
        order.read_while_training()
        if watch
        else options.read(models, items, column, no_replies, topics, study, checkpoints, out)
    )
    design, out = given.design, given.out
    # Only to refuse now what the job would.
    Trackers(out, order.log_to, with_prompts=log_prompts).close()
    last = order.arguments(out) if watch else tracker_arguments(order.log_to, log_prompts)
    sbatch = Sbatch(out, read_yaml(site, Site) if site else Site(), sbatch_options, throttle, last)
    if not dry_run:
        require_slurm()
    if watch:
        proposal = propose_watch(design, out, settings, dry_run)
    else:
        proposal = propose(
            design, out, settings, only or (), shards, per_job, dry_run, reuse or (), bool(log_to)
        )
    if dry_run or not proposal.submission.sequels:
        for line in proposal.runner.reuse.summary("Would reuse" if dry_run else "Reused"):
            notice(line)
    if proposal.live:
        print(f"Still in the queue: {', '.join(proposal.live)}.")
    if not proposal.submission.sequels:
        if not dry_run:
            given.save()
        print("Nothing to submit." if proposal.live else f"Nothing to submit. Report: {out / 'report.html'}")
        return
    if not all(each.is_on_disk for each in proposal.weights):
        print_weights(proposal.weights)
    jobs.warn_without_vllm(proposal.submission, sbatch)
    if dry_run:
        _print_jobs(proposal, sbatch, out)
        return
    download(proposal.weights)
    with given.claimed():
        ids = jobs.submit(proposal, out, sbatch)
    if "array" in ids:
        print(f"Queued array {ids['array']}, with tasks 0-{len(proposal.submission.tasks) - 1}.")
    if "annotate" in ids:
        print(f"Queued job {ids['annotate']}, which will do the labelling.")
    if "follow-up" in ids:
        print(f"Queued job {ids['follow-up']}, which will follow up the prompts that changed most.")
    if "report" in ids:
        print(f"Queued job {ids['report']}, which will write {out / 'report.html'}.")
    else:
        print(f"Queued job {ids['watch']}, which will score each step and update {out / 'report.html'}.")
    print(f"Follow it with: prefladder status {shlex.quote(str(out))}")


def _print_jobs(proposal: "Proposal", sbatch: "Sbatch", out: Path) -> None:
    from prefladder.runs.slurm.resources import summary

    submission, after = proposal.submission, proposal.live
    print(f"# {submission.job_file(out)} would hold:\n{sbatch.job_file(submission)}")
    for job in submission.jobs:
        who = "Each task of the array" if job == "array" else f"The {job} job"
        print(f"# {who} asks for {summary(sbatch.options(submission, job))}")
        print(
            shlex.join(sbatch.array(submission) if job == "array" else sbatch.sequel(submission, job, after))
        )
        after = [*after, f"{job.upper()}_ID"]


@options.taking(options.engine_settings, without=options.FOR_SERVED)
def resume(
    settings: "RunSettings",
    folder: options.Folder,
    only: options.Only = None,
    shard: options.ShardText = "0/1",
    design: Annotated[str | None, typer.Option(hidden=True, help="The digest that DIR must have.")] = None,
) -> None:
    """Run what is missing from the study and ladder that DIR holds, whatever their files say now."""
    from prefladder.runs.slurm import submit as jobs

    part = options.parse_shard(shard)
    raise typer.Exit(0 if jobs.resume(folder, settings, only or (), part, design) else 1)
