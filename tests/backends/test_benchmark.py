"""The benchmark's arithmetic and its time limit. Nothing here measures speed.

`python -m benchmarks.scoring --help` has its options. To run it on vLLM's CPU build, use .venv-vllm's Python
with `--backend vllm --rows questions --rivals lm-eval-vllm`.

The floor is distinct tokens × 2 × the parameters outside the embeddings and head ÷ the rate of the machine's
fastest large matrix product in that dtype, among torch's, oneDNN's and NumPy's. On two cores of an AMD EPYC
that is about 175 GFLOP/s. It allows nothing for attention.

Measured there, questions take 1.41 times the floor (the target is 1.4), GDPval 1.9 to 2.1, and vLLM 2.7. The
targets against lm-eval are 6× on questions and 2.5× on GDPval. Start-up takes 7 s, or 33 s on vLLM. On
questions, peak memory is 1.2 GB against lm-eval's 1.8 GB.

The scores agree when lm-eval is given the checkpoint's `tokenizer.json` as it stands, as it is here. Its
default tokenizer splits 28 of GDPval's 220 tasks differently, which moved scores by up to 29 Elo.

On a GPU it takes OLMo 2 7B's shape in bfloat16, and stops within nine minutes. These targets for an H100 are
not yet measured: 3.5× lm-eval on vLLM and 1.7× on transformers; scoring within 1.4× of the floor; and four
stages in half the time of four plain vLLM runs.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import gpu_proof
from benchmarks.scoring import parts, process
from benchmarks.scoring.job import OURS, Job, Settings, Timing, Work
from benchmarks.scoring.setup import make_job
from benchmarks.scoring.summary import print_summary

WORK = Work("questions", {"examples": 2}, list("abcdef"), list("xxxyyz"), [5, 1, 4, 2, 6, 2], 10)
SETTINGS = Settings("tiny", "transformers", "float32", False, None, None, 0.0, False, Path())
JOB = Job(SETTINGS, Path(), [WORK], (1, 2), parameters=100, matrix_flops=1000.0, machine="", notes=[])


@pytest.mark.parametrize("count", range(9))
def test_every_part_has_one_turn(count):
    assert sorted(parts.evenly(count)) == list(range(count))


def test_parts_keep_like_lengths_or_a_first_item_together():
    assert parts.like_lengths(WORK, 4) == [[4, 0, 2, 3], [5, 1]]
    assert parts.stretches(WORK, 3) == [[0, 1, 2], [3, 4], [5]]


def test_a_contender_out_of_time_is_extrapolated_by_tokens(monkeypatch):
    monkeypatch.setattr(parts.time, "perf_counter", iter([0, 4, 4]).__next__)
    timing = parts.time_one("slow", WORK, lambda prompts: [0.5] * len(prompts), [[0, 1, 2], [3, 4], [5]], 1)
    assert timing == Timing("slow", "questions", 10, 0.4, {"d": 0.5, "e": 0.5})


@pytest.mark.parametrize(("theirs", "agrees"), [(0.5005, True), (0.502, False), (float("nan"), False)])
def test_the_summary_gives_ratios_and_fails_on_disagreement(capsys, theirs, agrees):
    timings = [
        Timing(OURS, "questions", 4, log_odds={"a": 0.5}, split={"scoring": 3}),
        Timing("other", "questions", 10, 0.5, {"a": theirs}),
    ]
    assert print_summary(JOB, {OURS: process.Outcome(timings, 0, None)}) == agrees
    printed = capsys.readouterr().out
    assert all(each in printed for each in ("1.50× the floor", "2.50×", "50%, extrapolated"))


def test_a_contender_in_bfloat16_is_held_to_its_own_rounding():
    timings = [
        Timing(OURS, "questions", 4, log_odds={"a": 0.5}, split={"scoring": 3}),
        Timing("coarse", "questions", 2, log_odds={"a": 0.52}, dtype="bfloat16"),
    ]
    assert print_summary(JOB, {OURS: process.Outcome(timings, 0, None)})


def test_a_step_is_killed_at_its_deadline(tmp_path):
    outcome = process.run(make_job, SETTINGS, 0.2, tmp_path)
    assert (outcome.results, outcome.problem) == ([], "stopped at its limit of 0 s")


@pytest.mark.parametrize(
    ("error", "step", "is_float32", "agrees"),
    [
        (0.1, 50, True, True),
        (0.2, 50, True, False),
        (5, 50, False, True),
        (30, 500, False, False),
        (5, 5, False, False),
        (np.inf, 50, False, False),
    ],
)
def test_the_proof_needs_every_stage_within_rounding_and_far_from_its_parent(error, step, is_float32, agrees):
    rows = [
        (stage, "plain", prompt, number * step, error if stage == "dpo" else 0)
        for number, stage in enumerate(gpu_proof.STAGES)
        for prompt in "ab"
    ]
    records = pd.DataFrame(rows, columns=["checkpoint", "format", "prompt", "elo_reference", "difference"])
    assert gpu_proof.verdict(records, is_float32)[0] == agrees
