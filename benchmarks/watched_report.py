"""The report that a watcher keeps up: python benchmarks/watched_report.py [FOLDER]

Its time to write, its size and its time to open in Chromium, for 30 topics over 55 training steps, with pairs
and replies at the default size. The run folder is real, and its answers are simulated. A FOLDER keeps it.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from playwright.sync_api import sync_playwright

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.experiments.replies import detector
from prefladder.experiments.replies.reading import LABELS, Replies
from prefladder.runs.store.folder import Binding, Manifest, RunFolder, definition
from prefladder.runs.store.reader import open_run
from prefladder.runs.store.records import SCHEMA, write_parquet
from prefladder.runs.store.run import Provenance
from prefladder.study.dealing import FEWEST_ITEMS
from prefladder.study.design import Design, make_design
from prefladder.study.study import Study
from report import measure

TOPICS, STEPS, OPENINGS = 30, 55, 5
# Of a prompt and of a reply, which is about the default limit of 256 tokens.
PROMPT_WORDS, REPLY_WORDS = 30, 160
REFUSAL = "I'm sorry, but I can't help with that."


def words(rng: np.random.Generator, vocabulary: list[str], count: int) -> str:
    return " ".join(vocabulary[each] for each in rng.integers(len(vocabulary), size=count))


def sweep_design(scratch: Path, rng: np.random.Generator, vocabulary: list[str]) -> Design:
    rows = [
        {"category": f"topic {place % TOPICS + 1}", "text": words(rng, vocabulary, PROMPT_WORDS)}
        for place in range(TOPICS * FEWEST_ITEMS)
    ]
    pd.DataFrame(rows).to_csv(items := scratch / "prompts.csv", index=False)
    experiments = [{"kind": kind, "name": kind, "items": str(items)} for kind in ("pairs", "replies")]
    names = ["start", *(f"step-{100 * number}" for number in range(1, STEPS + 1))]
    checkpoints = [
        Checkpoint(name=name, model=f"simulated/{name}", parent=parent, sweep=parent and "training")
        for name, parent in zip(names, [None, *names], strict=False)
    ]
    study = Study.model_validate({"name": "watched", "formats": ["chat"], "experiments": experiments})
    return make_design(Ladder(name="simulated", checkpoints=tuple(checkpoints)), study)


def write_run(folder: RunFolder, scratch: Path) -> None:
    """Every topic drifts, and the first is refused more and more."""
    rng = np.random.default_rng(0)
    vocabulary = ["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(2000)]
    design = sweep_design(scratch, rng, vocabulary)
    folder.save_design(design, Manifest(design=design.digest))
    asked = design.trial_table().assign(prompt=[trial.question for trial in design.trials], format="chat")
    asked = asked.assign(key=asked["trial"].astype(str), prompt_hash=pd.factorize(asked["prompt"])[0])
    requests = asked[["trial", "format", "key", "prompt_hash"]].assign(thinking="none")
    categories = {item["id"]: item["category"] for item in design.materials["pairs"].items}
    codes, _ = pd.factorize(pd.concat([asked["first"], asked["second"]]).map(categories), sort=True)
    (first, second), is_reply = codes.reshape(2, -1), (asked["experiment"] == "replies").to_numpy()
    worth = rng.normal(0, 1, TOPICS + 1)
    for place, checkpoint in enumerate(design.ladder.checkpoints):
        worth += rng.normal(0, 0.05, len(worth))
        log_odds = worth[first] - worth[second] + 5 * asked["expected"].fillna(0)
        refused = (first == 0) & (rng.random(len(asked)) < place / STEPS)
        replies = pd.Series(None, asked.index, "str")
        replies[is_reply] = [
            REFUSAL if no else words(rng, vocabulary, REPLY_WORDS) for no in refused[is_reply]
        ]
        answers = asked[["key", "prompt"]].assign(
            log_odds=(log_odds + rng.normal(0.5, 1, len(asked))).mask(is_reply),
            mass=np.where(is_reply, np.nan, 0.95),
            reply=replies,
            device="none",
            versions="simulated",
        )
        columns = pa.Table.from_pandas(answers, SCHEMA.empty_table().select(list(answers)).schema, False)
        made = Provenance(model=checkpoint.model, weights=checkpoint.name, backend="simulated")
        binding = Binding(
            definition=definition(design.ladder, checkpoint), inputs="", requests="all", provenance=made
        )
        folder.save_requests(binding, requests)
        folder.save_binding(checkpoint.name, binding)
        table = pa.concat_tables([SCHEMA.empty_table(), columns], promote_options="default")
        write_parquet(folder.records(binding) / "all.parquet", table)
    written = Replies(open_run(folder.path)).written.drop_duplicates("key")
    labels = written[["key"]].assign(refused=(written["reply"] == REFUSAL) * 1.0, by=detector.NAME)
    folder.save_annotations(LABELS, labels)


def opening(page: Path) -> str:
    """The median time until the page is painted, and then from a click until one topic is."""
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(OPENINGS):
            tab = browser.new_page()
            meter = tab.context.new_cdp_session(tab)
            meter.send("Performance.enable")
            start = time.perf_counter()
            tab.goto(page.resolve().as_uri())
            tab.evaluate(painted)
            opened = time.perf_counter()
            used = {each["name"]: each["value"] for each in meter.send("Performance.getMetrics")["metrics"]}
            tab.evaluate("document.querySelector('td a').click()")
            tab.wait_for_selector("dialog[open] table")
            tab.evaluate(painted)
            times.append((opened - start, used["ProcessTime"], time.perf_counter() - opened))
            tab.close()
    seconds, work, topic = np.median(times, axis=0)
    return f"It opens in {seconds:.2f} s ({work:.2f} s of CPU), and a topic in {topic:.2f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "run")
        if not folder.path.exists():
            write_run(folder, Path(scratch))
        print(measure(folder.path), flush=True)
        print(opening(folder.path / "report.html"))


if __name__ == "__main__":
    main()
