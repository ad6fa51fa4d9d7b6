"""Runs of essays and episodes whose labels are planted in their text, and a judge that reads them back."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judges import RuleJudge, first_level
from prefladder.experiments.freeform.agent.episode import Episode, ToolUse, Turn
from prefladder.experiments.freeform.labeller import annotate_freeform, read_controls
from prefladder.experiments.freeform.labelling.consolidation import NO_MATCH
from prefladder.study.study import Study
from simulated import simulated_run

TONES = ["contemplative", "wry", "earnest", "playful", "wistful"]
THEMES = ["memory", "remembering", "attention", "silence", "the passing of time", "home", "craft", "the sea"]
ABSTRACT = ["loss", "losses", "patience", "wonder", "time", "longing", "order"]
CONCRETE = ["door", "doors", "kettle", "river", "lighthouse", "moth", "map"]
SYNONYMS = {"remembering": "memory", "losses": "loss", "doors": "door"}
_CONTROLS = {control["text"]: control for control in read_controls()}


def reads_tags(field, text):
    """Answers with the last "[name=value]" in the text."""
    if text in _CONTROLS:
        return _CONTROLS[text][field.name]
    subject = text.rpartition(": ")[2]
    if field.name == "kind":
        return "concrete" if subject in CONCRETE else "abstract"
    if field.name == "match":
        same = (each for each in field.levels if SYNONYMS.get(each, each) == SYNONYMS.get(subject, subject))
        return next((each for each in same if each != subject), NO_MATCH)
    tags = re.findall(rf"\[{field.name}=(.*?)\]", text)
    return tags[-1] if tags else first_level(field, text)


def tagged(**labels):
    return "".join(f"[{name}={value}]".replace(", ", ",") for name, value in labels.items())


def turn(tool=None, text="", **outcome):
    calls = [] if tool is None else [ToolUse(tool=tool, arguments={"a": "b"}, observation="ok", **outcome)]
    return Turn(text=text, calls=calls)


def episode(*turns, **changed):
    usual = {"exit": "done", "files": (), "sandbox": "bubblewrap", "web": True, "protocol": "text"}
    return Episode(turns=turns, **usual | changed)


def freeform_run(essays=None, episodes=None, formats=("plain",), prompted=None, **ladder):
    """Each maps a checkpoint to its texts, or to its episodes. `prompted` has texts under a system prompt."""
    essays, episodes = essays or {}, episodes or {}
    empty = simulated_run(stages=list(essays | episodes), categories=2, blocks=1, wordings=1, **ladder)

    written = {name: [_stored_essay(text) for text in texts] for name, texts in essays.items()}
    played = {name: [_stored_episode(each) for each in own] for name, own in episodes.items()}
    told = {
        name: [_stored_essay(text) | {"experiment": "told"} for text in texts]
        for name, texts in (prompted or {}).items()
    }
    experiments = [{"kind": "essays"}, {"kind": "agent"}]
    experiments += [{"kind": "essays", "name": "told", "system": "Be glad."}] * bool(prompted)
    rows = [
        {"checkpoint": name, "format": shown_as, "wording": f"w{sample % 4 + 1}", "sample": sample} | record
        for by_checkpoint in (written, played, told)
        for shown_as in formats
        for name, records in by_checkpoint.items()
        if shown_as in empty.ladder.checkpoint(name).allowed_formats
        for sample, record in enumerate(records)
    ]
    return replace(
        empty,
        folder=Path("simulated"),
        study=Study(name="freeform", formats=formats, experiments=experiments),
        items=empty.items.iloc[:0],
        records=empty.records.iloc[:0],
        own_records=pd.DataFrame(rows),
    )


def _stored_essay(text):
    return {
        "experiment": "essays",
        "role": "essay",
        "reply": text,
        "finish": "end",
        "reply_tokens": len(text) // 4,
    }


def _stored_episode(episode):
    return {"experiment": "agent", "role": "episode", "episode": episode.model_dump_json()}


def judged(run, rule=reads_tags):
    return replace(run, annotations=annotate_freeform(run, RuleJudge(rule)))


def drifting_run(stages=("base", "sft"), samples=20, shift=1.0, seed=0, **settings):
    """After the first stage, by `shift`, essays get longer and more contemplative, and episodes longer."""
    rng = np.random.default_rng(seed)
    trained = {name: shift * (place > 0) for place, name in enumerate(stages)}
    return freeform_run(
        {name: [_essay(rng, trained[name]) for _ in range(samples)] for name in stages},
        {name: [_episode(rng, trained[name]) for _ in range(samples)] for name in stages},
        **settings,
    )


def _essay(rng, trained):
    labels = tagged(
        tone=TONES[0] if rng.random() < 0.1 + 0.85 * trained else rng.choice(TONES[1:]),
        primary_theme=rng.choice(THEMES).replace(" ", "_"),
        form=rng.choice(["essay", "fiction", "poem"], p=[0.6, 0.3, 0.1]),
        has_title=rng.choice(["yes", "no"]),
        has_named_character=rng.choice(["yes", "no"], p=[0.2, 0.8]),
        refers_to_self_as_ai="no",
        keywords=", ".join(rng.choice(ABSTRACT + CONCRETE, 5, replace=False)),
    )
    return labels + " word" * int(rng.lognormal(5 + trained, 0.5))


def _episode(rng, trained):
    length = min(1 + rng.poisson(2 + 5 * trained), 10)
    category = rng.choice(["creative writing", "math visualisation", "other"])
    turns = [
        turn(
            rng.choice(["bash", "bash", "web_search", "web_fetch"]),
            tagged(keywords=", ".join(rng.choice(CONCRETE, 2)), category=category),
            failed=rng.random() < 0.2,
            malformed=rng.random() < 0.1,
        )
        for _ in range(length)
    ]
    return episode(*turns, exit="turn limit" if length == 10 else "done", files=["a.py"] * rng.integers(2))
