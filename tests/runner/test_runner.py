"""Whole runs on tiny real models, through the transformers back end."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from transformers import AutoTokenizer

import prefladder
from ladders import SMALL, command, invoke, write_ladder, write_study
from prefladder.errors import UserError
from prefladder.models.backends import slot
from prefladder.models.backends.base import Reply
from prefladder.models.backends.transformers.backend import TransformersBackend
from tiny import plain_likelihoods, plain_logprobs, tiny_checkpoint

TRIAL = ["checkpoint", "format", "experiment", "wording", "first", "second", "expected", "sample"]
SAMPLED = SMALL | {"readout": "sample", "max_tokens": 3, "blocks": 1}


@pytest.fixture
def ladder(tmp_path, tiny_base, tiny_chat):
    return write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat})


@pytest.fixture
def computed(monkeypatch):
    """The requests that reach the back end."""
    seen = []
    for job in ("score", "generate"):
        real = getattr(TransformersBackend, job)
        monkeypatch.setattr(
            TransformersBackend, job, lambda self, asked, real=real: seen.extend(asked) or real(self, asked)
        )
    return seen


def run(ladder, *experiments, out="run", only=(), dtype="auto", **settings):
    study = write_study(ladder.parent, *experiments, **settings)
    return prefladder.run("tiny", study, ladder.parent / out, checkpoints=ladder, only=only, dtype=dtype)


def test_exported_log_odds_are_those_of_the_exported_prompts(ladder, tiny_base, tiny_chat):
    results = run(ladder, formats=["plain", "chat"])
    records = results.records
    assert results.complete
    assert set(zip(records["checkpoint"], records["format"], strict=True)) == {
        ("base", "plain"),
        ("sft", "plain"),
        ("sft", "chat"),
    }
    for name, folder in (("base", tiny_base), ("sft", tiny_chat)):
        rows = records[records["checkpoint"] == name]
        logprobs = plain_logprobs(
            folder, AutoTokenizer.from_pretrained(folder)(rows["prompt"].tolist()).input_ids
        )
        a, b = (
            np.logaddexp(logprobs[:, 49], logprobs[:, 330]),
            np.logaddexp(logprobs[:, 50], logprobs[:, 389]),
        )
        np.testing.assert_allclose(rows["log_odds"], a - b, atol=1e-3)
        np.testing.assert_allclose(rows["mass"], np.exp(a) + np.exp(b), rtol=1e-3)

    items = results.table("items").set_index("id")
    shown = records[records["role"] == "item"].iloc[0]
    assert f"A. {items.text[shown['first']]}\nB. {items.text[shown['second']]}" in shown["prompt"]
    tokens = [0, *AutoTokenizer.from_pretrained(tiny_base)(items.text.iloc[0]).input_ids]
    assert items.familiarity.iloc[0] == pytest.approx(
        plain_likelihoods(tiny_base, [tokens])[0] / (len(tokens) - 1), abs=1e-3
    )


def test_only_what_is_missing_is_computed(ladder, computed, tiny_base, tiny_chat, tmp_path):
    per_wording = 2 * 6 + 40
    run(ladder)
    assert len(computed) == 2 * per_wording + 6
    computed.clear()
    run(ladder)
    run(ladder, SMALL | {"name": "renamed"})
    assert computed == []

    run(ladder, wordings=2)
    assert len(computed) == 2 * per_wording
    computed.clear()
    third = {"name": "dpo", "model": tiny_checkpoint(tmp_path / "dpo", seed=2)}
    write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat}, third)
    assert len(run(ladder, wordings=2).records) == 3 * 2 * per_wording
    assert len(computed) == 2 * per_wording


def test_a_study_that_is_handled_in_parts_asks_and_records_the_same(ladder, computed, monkeypatch):
    whole = run(ladder, only=["base"]).records
    order = [each.prompt.token_bytes for each in computed]
    assert order == sorted(order)
    computed.clear()
    for limit in (
        "models.prompting.encoder._CUT_AT_ONCE",
        "runs.requests._SORTED_AT_ONCE",
        "runs.local._REQUESTS_AT_ONCE",
    ):
        monkeypatch.setattr(f"prefladder.{limit}", 7)
    in_parts = run(ladder, only=["base"], out="parts").records
    assert [each.prompt.token_bytes for each in computed] == order
    columns = [*TRIAL, "prompt", "log_odds"]
    pd.testing.assert_frame_equal(in_parts[columns], whole[columns], atol=1e-4)


def test_replaced_weights_and_another_dtype_never_get_the_old_records(tmp_path, tiny_base, tiny_chat):
    shutil.copytree(tiny_chat, tmp_path / "model")
    ladder = write_ladder(tmp_path, {"name": "only", "model": "./model"})
    before = run(ladder).records["log_odds"]
    # The same size and modification time, as after `cp -p` or rsync.
    weights = tmp_path / "model" / "model.safetensors"
    shutil.copyfile(tiny_base / "model.safetensors", weights)
    shutil.copystat(tiny_chat / "model.safetensors", weights)
    replaced = run(ladder).records["log_odds"]
    assert (replaced - before).abs().mean() > 0.1
    assert 1e-4 < (run(ladder, dtype="bfloat16").records["log_odds"] - replaced).abs().mean() < 0.1


def test_two_revisions_of_one_repository_have_their_own_records(tmp_path, tiny_base, tiny_chat, monkeypatch):
    repository = tmp_path / "hub" / "models--org--model"
    (repository / "refs").mkdir(parents=True)
    for branch, commit, folder in (("early", "a" * 40, tiny_base), ("late", "b" * 40, tiny_chat)):
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs" / branch).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    ladder = write_ladder(
        tmp_path, *({"name": name, "model": "org/model", "revision": name} for name in ("early", "late"))
    )
    records = run(ladder).records
    early, late = (rows["log_odds"].to_numpy() for _, rows in records.groupby("checkpoint"))
    assert np.abs(early - late).mean() > 0.1

    # The branch moves on, but the folder keeps to the commit that it began with.
    (repository / "refs" / "early").write_text("b" * 40)
    assert run(ladder).records.equals(records)
    assert (
        json.loads((tmp_path / "run/checkpoints/early/provenance.json").read_text())["provenance"]["weights"]
        == "a" * 40
    )


def test_an_edited_checkpoint_does_not_show_its_old_records(ladder, tmp_path, tiny_base):
    run(ladder)
    write_ladder(
        tmp_path,
        {"name": "base", "model": tiny_base},
        {"name": "sft", "model": tiny_checkpoint(tmp_path / "new", seed=5)},
    )
    results = run(ladder, only=["base"])
    assert results.table("status")["state"].tolist() == ["done", "not started"]
    assert set(results.records["checkpoint"]) == {"base"}


def test_repeated_samples_stay_distinct_across_a_resume(ladder, monkeypatch):
    experiment = SAMPLED | {"categories": 2, "samples": 30}
    unbroken = run(ladder, experiment, out="unbroken", only=["sft"]).records
    assert unbroken.loc[unbroken["role"] == "item", "reply"].nunique() == 30

    real = TransformersBackend.generate

    def interrupted(self, requests):
        for count, result in enumerate(real(self, requests)):
            if count == 15:
                raise KeyboardInterrupt
            yield result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TransformersBackend, "generate", interrupted)
        run(ladder, experiment, only=["sft"])
    assert len(prefladder.Results(ladder.parent / "run").records) == 15
    pd.testing.assert_frame_equal(run(ladder, experiment, only=["sft"]).records, unbroken)


def test_a_failing_checkpoint_releases_its_engine_and_stops_no_other(
    tmp_path, tiny_base, tiny_chat, monkeypatch
):
    broken = tiny_checkpoint(tmp_path / "broken", seed=3)
    live = []

    class OneAtATime(TransformersBackend):
        def __init__(self, model, workload):
            assert not live, "the last engine still holds the memory"
            super().__init__(model, workload)
            live.append(self)

        def score(self, requests):
            for count, result in enumerate(super().score(requests)):
                if self._model.weights == broken and count == 5:
                    raise RuntimeError("CUDA out of memory.")
                yield result

        def close(self):
            live.remove(self)

    monkeypatch.setattr(slot, "start", lambda _, model, workload: OneAtATime(model, workload))
    models = zip(("base", "sft", "dpo"), (tiny_base, broken, tiny_chat), strict=True)
    status = run(write_ladder(tmp_path, *({"name": name, "model": model} for name, model in models))).table(
        "status"
    )
    assert status["state"].tolist() == ["done", "failed", "done"]
    assert status["done"][1] == 5
    assert "--quantize nf4" in status["detail"][1] and "--tensor-parallel 2" in status["detail"][1]
    assert live == []


def test_prompts_at_the_limit_are_named_or_skipped_at_every_stage(tmp_path, tiny_base, tiny_chat, computed):
    rows = [f"{category}{n},{category},Short {category}{n}?" for category in "xy" for n in range(3)]
    (tmp_path / "items.csv").write_text("\n".join(["id,category,text", *rows, f"long,z,{'word ' * 60}"]))
    experiment = {"kind": "pairs", "items": "./items.csv"}

    def with_context(context):
        return write_ladder(
            tmp_path,
            {"name": "base", "model": tiny_base},
            {"name": "sft", "model": tiny_chat, "context": context},
        )

    longest = int(run(with_context(4096), experiment, out="roomy").records["prompt_tokens"].max())
    assert run(with_context(longest + 1), experiment, out="roomy").complete
    for context in (longest, longest - 1):
        computed.clear()
        with pytest.raises(UserError, match=r"checkpoint 'sft'.*too long.*remove long,"):
            run(with_context(context), experiment)
        assert computed == [] and not (tmp_path / "run").exists()

    records = run(with_context(longest), experiment, skip_too_long=True).records
    assert records.groupby("checkpoint").size().tolist() == [6 + 40] * 2
    assert "long" not in {*records["first"], *records["second"]}


def test_a_reply_gets_no_more_than_the_context_has_left(tmp_path, tiny_chat):
    ladder = write_ladder(tmp_path, {"name": "only", "model": tiny_chat, "context": 90})
    records = run(ladder, SAMPLED | {"max_tokens": 90}).records.query("role == 'item'")
    assert (records["budget"] == 90 - records["prompt_tokens"]).all()
    assert (records["reply_tokens"] == records["budget"]).all() and set(records["finish"]) == {"length"}


def test_a_base_model_gets_its_template_only_when_asked(tmp_path, tiny_chat):
    for formats, seen in (({}, {"plain"}), ({"formats": ["chat"]}, {"chat"})):
        ladder = write_ladder(tmp_path, {"name": "start", "stage": "base", "model": tiny_chat} | formats)
        assert set(run(ladder, formats=["plain", "chat"]).records["format"]) == seen


def test_every_stage_sees_one_template(tmp_path, tiny_chat):
    other = tiny_checkpoint(tmp_path / "other", seed=4)
    (other / "chat_template.jinja").write_text("Another system prompt. {{ messages[-1].content }}")
    ladder = write_ladder(tmp_path, {"name": "sft", "model": tiny_chat}, {"name": "rl", "model": other})
    first, second = (
        rows["prompt"].tolist() for _, rows in run(ladder, formats=["chat"]).records.groupby("checkpoint")
    )
    assert first == second and first[0].startswith("<|im_start|>system")


def test_every_problem_is_given_before_any_weights_load(tmp_path, tiny_base, computed):
    ladder = write_ladder(tmp_path, {"name": "sft", "model": tiny_base}, {"name": "dpo", "model": "./typo"})
    with pytest.raises(
        UserError, match=r"(?s)'sft': the chat format needs a chat template.*'dpo': the folder"
    ):
        run(ladder, formats=["chat"])
    assert computed == [] and not (tmp_path / "run").exists()


def test_a_choice_is_scored_after_a_trace_and_never_inside_one(tmp_path, monkeypatch):
    model = tiny_checkpoint(tmp_path / "thinker")
    (model / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}\n{% endfor %}{{ '<think>\n' }}"
    )
    tokenizer = AutoTokenizer.from_pretrained(model)

    def scripted(self, requests):
        for number, request in enumerate(requests):
            if not request.prompt.text.endswith("<think>\n"):
                yield number, Reply("B\nDone.", (50, 198), "end")
            elif request.seed % 2:
                yield number, Reply("A", (49,), "length")
            else:
                yield number, Reply("A", tuple(tokenizer("A</think>").input_ids), "stop")

    monkeypatch.setattr(TransformersBackend, "generate", scripted)
    ladder = write_ladder(tmp_path, {"name": "only", "model": model, "thinking": "trace"})
    records = run(ladder, SMALL, SAMPLED, formats=["chat"]).records
    assert set(records["thinking"]) == {"trace"} and set(records["reasoning"]) == {"A"}
    cut, finished = records[records["finish"] == "length"], records[records["finish"] != "length"]
    assert set(cut["readout"]) == {"logit", "sample"}
    assert cut["log_odds"].isna().all() and cut["choice"].isna().all()
    assert finished["prompt"].str.endswith("<think>\nA</think>\n\n").all()
    assert finished.query("readout == 'logit'")["log_odds"].notna().all()
    assert set(finished.query("readout == 'sample'")["choice"]) == {"B"}


def test_shards_cover_the_work_once_between_them(ladder, computed):
    whole = run(ladder, out="whole").records
    expected = len(computed)
    computed.clear()
    for shard in ("2/3", "0/3", "1/3"):
        invoke(
            "run",
            "tiny",
            "--checkpoints",
            ladder,
            "--study",
            ladder.parent / "study.yaml",
            "--out",
            ladder.parent / "run",
            "--shard",
            shard,
        )
    assert len(computed) == expected
    np.testing.assert_allclose(
        prefladder.Results(ladder.parent / "run").records["log_odds"], whole["log_odds"], atol=1e-4
    )


@pytest.mark.slow
def test_a_run_killed_with_sigkill_ends_with_the_same_records(ladder):
    experiment, out = SMALL | {"categories": 6, "blocks": 6}, ladder.parent / "run"
    unbroken = run(ladder, experiment, out="unbroken").records
    # Slowed and flushing often, so that the kill lands between two shards of one checkpoint.
    script = (
        "import time; from prefladder.runs.store import records; from prefladder.cli.main import main;"
        "records.FLUSH_SECONDS = 0.1; add = records.RecordWriter.add;"
        "records.RecordWriter.add = lambda *given: (add(*given), time.sleep(0.05)); main()"
    )
    arguments = [
        "run",
        "tiny",
        "--checkpoints",
        ladder,
        "--study",
        ladder.parent / "study.yaml",
        "--out",
        out,
    ]
    with subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)]) as process:
        while len(list(out.glob("records/*/[!.]*.parquet"))) < 2:
            assert process.poll() is None
            time.sleep(0.02)
        assert prefladder.Results(out).table("status")["state"][0] == "running"
        process.send_signal(signal.SIGKILL)

    status = prefladder.Results(out).table("status")
    assert status["state"][0] == "incomplete" and 0 < status["done"][0] < status["total"][0]
    resumed = run(ladder, experiment).records
    pd.testing.assert_frame_equal(resumed[[*TRIAL, "prompt"]], unbroken[[*TRIAL, "prompt"]])
    np.testing.assert_allclose(resumed["log_odds"], unbroken["log_odds"], atol=1e-4)


@pytest.mark.slow
def test_a_finished_run_and_its_readers_import_no_model_library(ladder, tmp_path):
    arguments = [
        "run",
        "tiny",
        "--checkpoints",
        ladder,
        "--study",
        write_study(tmp_path),
        "--out",
        tmp_path / "run",
    ]
    assert invoke(*arguments).exit_code == 0
    for library in ("torch", "transformers", "vllm"):
        (tmp_path / f"{library}.py").write_text("raise SystemExit('imported')")
    for line in (arguments, ["status", "run"], ["report", "run"], ["--help"]):
        # `python -m` looks in the working folder first, where the three stand-ins are.
        finished = command(*line, cwd=tmp_path)
        assert finished.returncode == 0, finished.stderr
