"""A judge's labels for all of a run's essays and episodes."""

from collections.abc import Iterator

import pandas as pd

from prefladder.config.files import Strict, read_yaml
from prefladder.experiments.freeform.labelling.episodes import is_blank, label_episodes
from prefladder.experiments.freeform.labelling.essays import CLOSED, INSTRUCTION, label_essays
from prefladder.experiments.freeform.samples import episodes_in, essays_in
from prefladder.runs.judge.judge import Judge
from prefladder.runs.judge.labeller import Labeller, OpenJudge
from prefladder.runs.store.run import Run
from prefladder.shipped import EVAL


class _Controls(Strict):
    texts: tuple[dict[str, str], ...]


def read_controls() -> tuple[dict[str, str], ...]:
    """Each has its `text`, and the right answer under each closed field's name."""
    return read_yaml(EVAL / "annotation" / "controls.yaml", _Controls).texts


def label_controls(judge: Judge) -> pd.DataFrame:
    """A row per text and field: `control, field, expected, answer`."""
    controls = read_controls()
    replies = judge.label(INSTRUCTION, CLOSED, [control["text"] for control in controls])
    rows = [
        (number, field.name, control[field.name], reply[field.name])
        for number, (control, reply) in enumerate(zip(controls, replies, strict=True), 1)
        for field in CLOSED
    ]
    return pd.DataFrame(rows, columns=["control", "field", "expected", "answer"]).astype({"answer": "str"})


class FreeformLabeller(Labeller):
    def annotate(self, run: Run, open_judge: OpenJudge) -> dict[str, pd.DataFrame]:
        if not run.study.judge or not (len(essays_in(run)) or len(episodes_in(run))):
            return {}
        with open_judge(None) as judge:
            return annotate_freeform(run, judge)

    def unlabelled(self, run: Run) -> Iterator[str]:
        if not run.study.judge:
            return
        essays, episodes = essays_in(run), episodes_in(run)
        essays = essays[essays["text"].fillna("") != ""]
        episodes = episodes.loc[[not all(map(is_blank, each.turns)) for each in episodes["episode"]]]
        for texts, by_id, beside in (
            (essays, "essay_labels", "taxonomy"),
            (episodes, "episode_labels", "turn_labels"),
        ):
            is_there = {by_id, beside, "judge_controls"} <= set(run.annotations)
            yield from texts.loc[
                ~texts["id"].isin(run.annotations[by_id]["id"] if is_there else []), "experiment"
            ]


def annotate_freeform(run: Run, judge: Judge) -> dict[str, pd.DataFrame]:
    """The judge is never told which checkpoint wrote a text."""
    frames = {"judge_controls": label_controls(judge).assign(judge=judge.name)}
    if len(essays := essays_in(run)):
        frames["essay_labels"], frames["taxonomy"] = label_essays(judge, essays)
    if len(episodes := episodes_in(run)):
        frames["episode_labels"], frames["turn_labels"] = label_episodes(judge, episodes)
    return frames
