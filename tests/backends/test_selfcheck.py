"""`check-gpu` must fail on each fault that it looks for, and say why when it cannot look.

Measured on one H200 with vLLM 0.35.0 in eager mode, torch 2.11 and transformers 5.17. To save time, a script
ran the command's engines side by side, each with a 2 GB cache.

Check                                                 Root mean square difference, in Elo  Largest
transformers, shared prefixes against single prompts  3.1                                  12.9
vLLM against transformers                             3.0                                  7.6
A swap against a fresh engine; swapping back          0; 0                                 0; 0
LoRA, vLLM against transformers                       3.6                                  12.1
NF4, vLLM against transformers                        2.7                                  7.9
NF4 against bfloat16, which must differ               143                                  345

In 1,000 samples, no frequency was off by more than 0.018 on vLLM, or 0.010 on transformers.
"""

import numpy as np
import pytest

from ladders import invoke, write_ladder
from prefladder.errors import UserError
from prefladder.selfcheck import readings as engines
from prefladder.selfcheck.checks import judge
from prefladder.selfcheck.noise import Noise
from prefladder.selfcheck.readings import SAMPLES, Missing

random = np.random.default_rng(0)
FIRST, SECOND, ADAPTED = random.normal(size=(3, 90))
NF4 = FIRST + random.normal(0, 0.4, 90)
PROBABILITIES = np.exp(random.normal(0, 2, 5000))
PROBABILITIES /= PROBABILITIES.sum()


def samples(weights):
    return np.random.default_rng(1).choice(len(weights), SAMPLES, p=weights / weights.sum())


def top_p(mass):
    ranked = np.sort(PROBABILITIES)[::-1]
    return PROBABILITIES * (ranked[np.searchsorted(ranked.cumsum(), mass)] <= PROBABILITIES)


def results(faults=(), noise=0.03, dtype="bfloat16"):
    rounding = np.random.default_rng(2)
    scores = {"first": FIRST, "second": SECOND, "adapted": ADAPTED, "nf4": NF4}
    scores |= {"alone": FIRST, "swapped": SECOND, "swapped back": FIRST}
    readings = {}
    for backend in ("vllm", "transformers"):
        readings |= {(backend, name): each + rounding.normal(0, noise, 90) for name, each in scores.items()}
        readings[backend, "samples"] = samples(PROBABILITIES)
    for name in ("distribution", "nf4 distribution"):
        readings["transformers", name] = np.log(PROBABILITIES)
    return {check.name: check for check in judge(readings | dict(faults), dtype)}


def named(checks, result):
    return [name for name, check in checks.items() if check.result == result]


def test_noise_is_in_elo():
    noise = Noise.between([np.log(10), 0, 0, 0], [0, 0, 0, 0])
    assert (noise.typical, noise.largest) == pytest.approx((200, 400))


def test_rounding_passes_in_bfloat16_and_fails_in_float32():
    assert {check.result for check in results().values()} == {"passed"}
    assert {check.result for check in results(noise=1e-5, dtype="float32").values()} == {"passed"}
    assert "vLLM against transformers" in named(results(dtype="float32"), "FAILED")


@pytest.mark.parametrize(
    ("reading", "wrong", "check"),
    [
        (("vllm", "swapped"), FIRST, "a swap against a fresh engine"),
        (("vllm", "swapped back"), SECOND, "swapping back"),
        (("vllm", "adapted"), FIRST, "LoRA, vLLM against transformers"),
        (("vllm", "adapted"), ADAPTED * np.nan, "LoRA, vLLM against transformers"),
        (("vllm", "adapted"), Missing("it crashed", is_fault=True), "LoRA, vLLM against transformers"),
        (("vllm", "nf4"), FIRST, "NF4, vLLM against transformers"),
        (("transformers", "nf4 distribution"), np.log(PROBABILITIES[::-1]), "NF4 on transformers"),
        (("transformers", "alone"), FIRST[::-1], "transformers, shared prefixes against single prompts"),
        (("vllm", "samples"), samples(top_p(0.9)), "sampling on vLLM"),
        (("transformers", "samples"), samples(PROBABILITIES ** (1 / 0.8)), "sampling on transformers"),
    ],
)
def test_each_fault_fails_its_own_check(reading, wrong, check):
    assert named(results({reading: wrong}), "FAILED") == [check]


def test_nf4_that_moves_nothing_was_not_applied():
    assert "NF4 on transformers" in named(results({("transformers", "nf4"): FIRST}, noise=0), "FAILED")


def test_a_swap_between_like_checkpoints_proves_nothing():
    checks = results({("vllm", "swapped"): FIRST, ("vllm", "second"): FIRST})
    assert named(checks, "skipped") == ["a swap against a fresh engine", "swapping back"]


def test_the_command_passes_skips_what_is_not_installed_and_exits_with_1_on_a_fault(monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    ran = invoke("check-gpu")
    assert (ran.exit_code, ran.stdout.count("passed")) == (0, 2)
    assert "vLLM is not installed" in ran.stdout

    monkeypatch.setattr(engines.slot, "start", lambda *_: 1 / 0)
    ran = invoke("check-gpu")
    assert (ran.exit_code, ran.stdout.count("passed")) == (1, 0)
    assert "transformers: division by zero" in ran.stdout


def test_a_ladder_of_one_checkpoint_is_refused(tmp_path, tiny_base):
    ladders = write_ladder(tmp_path, {"name": "base", "stage": "base", "model": tiny_base})
    with pytest.raises(UserError, match="needs two local checkpoints"):
        invoke("check-gpu", "tiny", "--checkpoints", ladders)
