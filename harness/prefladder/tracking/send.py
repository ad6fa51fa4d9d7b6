"""The process that brings one tracker up to date with the journals on its standard input."""

import html
import os
import shutil
import sys
import threading
import time
from itertools import groupby
from pathlib import Path
from textwrap import indent

from prefladder.atomic import replacing
from prefladder.tracking.journal import Journal, safe

_PROJECT = "prefladder"
_WANDB_SECONDS = 30
# Or W&B would upload the console, the code, git's state, the packages, paths and the host's name.
_WANDB_PRIVATE = {"console": "off", "save_code": False, "x_save_requirements": False, "host": _PROJECT}
_WANDB_PRIVATE |= dict.fromkeys(["disable_code", "disable_git", "disable_job_creation"], True)
_WANDB_PRIVATE |= dict.fromkeys(["x_disable_meta", "x_disable_stats", "x_disable_machine_info"], True)
# MLflow's limits on a batch and on a tag.
_MOST_METRICS, _LONGEST_TAG = 1000, 5000


def to_tensorboard(journal: Journal, out: Path, title: str) -> None:
    """Written whole and in order, since TensorBoard drops all later points when a step goes back."""
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    shared = os.environ.get("TENSORBOARD_LOGGING_DIR")
    folder = Path(shared, title) if shared else out / "tensorboard" / journal.name
    ending, earlier = f"{journal.id}-{len(journal.rows)}.prefladder", list(folder.glob("events.*.prefladder"))
    if len(earlier) == 1 and earlier[0].name.endswith(ending):
        return
    # A start at step 0 tells a TensorBoard that is open to forget the earlier file.
    events = [Event(file_version="brain.Event:2"), Event(session_log=SessionLog(status=SessionLog.START))]
    for step, group in groupby(sorted(journal.rows, key=lambda row: row.step), lambda row: row.step):
        rows = list(group)
        values = [Summary.Value(tag=tag, simple_value=value) for r in rows for tag, value in r.values.items()]
        for tag, text in {tag: text for row in rows for tag, text in row.texts.items()}.items():
            values += text_pb(tag, _verbatim(text)).value
        events.append(Event(step=step, wall_time=rows[0].time, summary=Summary(value=values)))
    # The usual writer would put the host's name in the file's.
    with (
        replacing(folder / f"events.out.tfevents.{time.time_ns()}.{ending}") as path,
        path.open("wb") as file,
    ):
        for event in events:
            event.wall_time = event.wall_time or journal.rows[0].time
            RecordWriter(file).write(event.SerializeToString())
    for path in earlier:
        path.unlink(missing_ok=True)


def to_wandb(journal: Journal, out: Path, title: str) -> None:
    """W&B drops a step that goes back, so its own step is the row's place in the journal."""
    import wandb

    own = wandb.setup().settings
    is_offline = own.mode in ("offline", "dryrun")
    waits = {"init_timeout": _WANDB_SECONDS, "finish_timeout": _WANDB_SECONDS, "finish_timeout_raises": True}
    with wandb.init(
        id=journal.id,
        project=own.project or _PROJECT,
        name=own.run_name or title,
        resume=None if is_offline else "allow",
        settings=wandb.Settings.model_validate(_WANDB_PRIVATE | waits),
    ) as run:
        run.define_metric("training_step")
        run.define_metric("*", step_metric="training_step")
        first, folder = run.step, Path(run.dir).parent
        for place, row in enumerate(journal.rows[first:], first):
            texts = {tag: wandb.Html(f"<pre>{html.escape(text)}</pre>") for tag, text in row.texts.items()}
            run.log({"training_step": row.step, **row.values, **texts}, step=place, commit=True)
    # An offline run starts from nothing, so this folder has all that the earlier ones had.
    for earlier in set(folder.parent.glob(f"offline-run-*-{journal.id}*")) - {folder} if is_offline else ():
        shutil.rmtree(earlier)


def to_mlflow(journal: Journal, out: Path, title: str) -> None:
    """Through the client, which unlike `start_run` adds no user, source file or commit."""
    from mlflow import MlflowClient
    from mlflow.entities import Metric

    client, name = MlflowClient(), os.environ.get("MLFLOW_EXPERIMENT_NAME") or _PROJECT
    if not (experiment := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        known = client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else client.create_experiment(name)
    found = client.search_runs([experiment], f"tags.prefladder_id = '{journal.id}'")
    run = found[0] if found else client.create_run(experiment, None, {"prefladder_id": journal.id}, title)
    run_id, first = run.info.run_id, int(run.data.tags.get("prefladder_rows", 0))
    was_cut_short = bool(found) and run.info.status != "FINISHED"
    for place, row in enumerate(journal.rows[first:], first):
        metrics = [Metric(tag, value, int(row.time * 1000), row.step) for tag, value in row.values.items()]
        if place == first:
            client.update_run(run_id, "RUNNING")
        if place == first and was_cut_short:
            held = {each.key: client.get_metric_history(run_id, each.key) for each in metrics}
            metrics = [each for each in metrics if row.step not in {point.step for point in held[each.key]}]
        for start in range(0, len(metrics), _MOST_METRICS):
            client.log_batch(run_id, metrics[start : start + _MOST_METRICS], synchronous=True)
        tags = {f"{tag}_at_step_{row.step}": text for tag, text in row.texts.items()}
        if "findings" in row.texts:
            tags["mlflow.note.content"] = _verbatim(row.texts["findings"])
        for tag, text in (tags | {"prefladder_rows": str(place + 1)}).items():
            client.set_tag(run_id, tag, text[:_LONGEST_TAG], synchronous=True)
    client.set_terminated(run_id)


def _verbatim(text: str) -> str:
    """In Markdown, so that a name cannot become a link or an image."""
    return indent(text, "    ")


def _end_with(parent: int) -> None:
    """Or it would race the sender of the command that replaces a killed one."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def main(name: str, out: Path) -> None:
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    # W&B and MLflow keep files with paths in the working folder, and a run folder may be published.
    if Path.cwd().is_relative_to(out):
        os.chdir(out.parent)
    send = {"tensorboard": to_tensorboard, "wandb": to_wandb, "mlflow": to_mlflow}[name]
    for journal in map(Journal.model_validate_json, sys.stdin.buffer.readlines()):
        send(journal, out, f"{safe(out.name)}-{journal.name}")


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        # The libraries go on writing to standard error as they end.
        print(" ".join(str(error).split()) or type(error).__name__)
        sys.exit(1)
