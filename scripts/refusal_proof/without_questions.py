"""Quora's questions may not be passed on, so the example has their ids. Every length and label is kept."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa

from prefladder.digest import digest
from prefladder.experiments.replies.reading import LABELS, Replies
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import open_run
from prefladder.runs.store.records import SCHEMA, read_parquet, write_parquet


def copy_without_questions(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    folder, copy = RunFolder(source), RunFolder(target)
    design = folder.design()
    for part in ("checkpoints", "locks"):
        shutil.copytree(source / part, target / part, ignore=shutil.ignore_patterns("activity"))
    for part in ("run.json", f"designs/{design.digest}.json", f"designs/{design.digest}.parquet"):
        (target / part).parent.mkdir(exist_ok=True)
        shutil.copyfile(source / part, target / part)

    stored = json.loads((path := target / "designs" / f"{design.digest}.json").read_bytes())
    texts = {}
    for item in (item for each in stored["materials"].values() for item in each["items"]):
        size = len(texts.setdefault(item["id"], item["text"]))
        item["text"] = f"Quora {item['id']} ".ljust(size, "·")[:size]
    path.write_text(json.dumps(stored, ensure_ascii=False), encoding="utf-8")

    for binding in folder.bindings().values():
        copy.save_requests(binding, requests := folder.requests(binding))
        asked = requests.merge(folder.trials()).set_index("key")["first"].to_dict()
        shards = sorted(folder.records(binding).glob("[!.]*.parquet"))
        records = [row for each in shards for row in read_parquet(each).to_pylist() if row["key"] in asked]
        for row in records:
            row["prompt"] = None
            if row.get("reply"):
                quoted = re.escape(texts[asked[row["key"]]].rstrip("?. "))
                row["reply"] = re.sub(quoted, lambda found: "·" * len(found[0]), row["reply"], flags=re.I)
        write_parquet(copy.records(binding) / "records.parquet", pa.Table.from_pylist(records, SCHEMA))

    # A label is filed under the words of its prompt and its reply.
    labelled, by = Replies(open_run(source)).rows, folder.annotations()[LABELS]["by"].iloc[0]
    key = ["checkpoint", "format", "experiment", "id"]
    rows = Replies(open_run(target)).rows[[*key, "text", "reply"]].merge(labelled[[*key, "refused"]])
    keys = [*map(digest, rows["text"], rows["reply"])]
    labels = pd.DataFrame({"key": keys, "refused": rows["refused"], "by": by})
    copy.save_annotations(LABELS, labels.drop_duplicates("key"))
