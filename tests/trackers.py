"""What each tracker holds, by its own reader: a list of (step, tag, value), and one of (step, text)."""

import json
import struct
from pathlib import Path

_BLOCK, _HEADER = 32768, 7


def from_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    read = EventAccumulator(str(folder), {"scalars": 0, "tensors": 0}).Reload()
    points = [(e.step, tag, e.value) for tag in read.Tags()["scalars"] for e in read.Scalars(tag)]
    texts = (each for tag in read.Tags()["tensors"] for each in read.Tensors(tag))
    return points, [(each.step, each.tensor_proto.string_val[0].decode()) for each in texts]


def wandb_records(path):
    """The file is a LevelDB log: blocks of chunks, of which types 1 and 4 end a record."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, record = Path(path).read_bytes(), _HEADER, b""
    while at + _HEADER <= len(data):
        if (left := -at % _BLOCK) < _HEADER and left:
            at += left
            continue
        _, size, kind = struct.unpack_from("<IHB", data, at)
        record, at = record + data[at + _HEADER : at + _HEADER + size], at + _HEADER + size
        if kind in (1, 4):
            yield Record.FromString(record)
            record = b""


def from_wandb(folder):
    points, texts = [], []
    for path in Path(folder).glob("wandb/offline-run-*/*.wandb"):
        for record in (each for each in wandb_records(path) if each.HasField("history")):
            row = {e.key or ".".join(e.nested_key): json.loads(e.value_json) for e in record.history.item}
            points += [(row["training_step"], tag, value) for tag, value in row.items() if "/" in tag]
            files = (path.parent / "files" / value for tag, value in row.items() if tag.endswith(".path"))
            texts += [(row["training_step"], each.read_text()) for each in files]
    return points, texts


def from_mlflow(uri, experiment="prefladder"):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    history = (each for tag in run.data.metrics for each in client.get_metric_history(run.info.run_id, tag))
    texts = [(int(tag.split("_")[-1]), text) for tag, text in run.data.tags.items() if "_at_step_" in tag]
    return [(each.step, each.key, each.value) for each in history], texts
