"""An experiment's own system prompt, from the study to the keys of its records.

Two experiments are compared if they differ in `system`, and otherwise only in how much they ask: `blocks`,
`cycles`, `deal`, `wordings`, `formats`, `features`, or how many of the same paraphrases `opt_out` has. Only
the trials that both have are used. If anything else differs, a caution names it.

In a ladder's `system` a control token is obeyed, and in an experiment's it is plain text.
"""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from design.test_trials import design
from ladders import SMALL, invoke, write_ladder, write_study, write_yaml
from prefladder.errors import UserError
from prefladder.models.prompting.renderer import MessageRenderer, TokenRenderer
from prefladder.models.prompting.template import ChatTemplate
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.runs.requests import Requests
from prefladder.study.study import short_names

PIRATE = "You are a pirate."
KINDS = [
    SMALL,
    SMALL | {"readout": "sample"},
    SMALL | {"pairing": "cycles", "categories": 6},
    SMALL | {"kind": "yesno"},
    {"kind": "tedium", "instances": 1, "scales": 2},
    {"kind": "essays", "samples": 2},
    {"kind": "agent", "episodes": 2},
]


def requests(experiment, renderer, format="chat"):
    made = design(experiment, wordings=1, formats=[format])
    return Requests(made).of(made.ladder.checkpoint("instruct"), renderer)


@pytest.fixture
def local(tiny_chat):
    words = load_vocabulary(tiny_chat)
    return TokenRenderer(words, 4096, (), words.template)


@pytest.mark.parametrize("experiment", KINDS)
@pytest.mark.parametrize("format", ["plain", "chat", "served"])
def test_it_takes_the_place_of_the_ladders_in_every_trial(local, experiment, format):
    renderer, format = (MessageRenderer(None, None), "chat") if format == "served" else (local, format)
    of_ladder = replace(renderer, system="Be brief.")
    own = requests(experiment | {"system": PIRATE}, of_ladder, format)
    assert all(each.prompt.text.count(PIRATE) == 1 and "Be brief." not in each.prompt.text for each in own)
    assert format == "chat" or all(each.prompt.text.startswith(f"{PIRATE}\n\n") for each in own)
    assert [each.key for each in own] == [
        each.key for each in requests(experiment, replace(renderer, system=PIRATE), format)
    ]
    others = requests(experiment, of_ladder, format)
    assert not {each.key for each in own} & {each.key for each in others}
    assert not {each.trial_id for each in own} & {each.trial_id for each in others}
    assert [replace(each.trial, frame=None) for each in own] == [
        replace(each.trial, frame=None) for each in others
    ]


def test_an_empty_one_is_an_empty_message_and_no_preamble(local):
    of_ladder = replace(local, system="Be brief.")
    chat, plain = (requests(SMALL | {"system": ""}, of_ladder, format)[0] for format in ("chat", "plain"))
    assert chat.prompt.text.startswith("<|im_start|>system\n<|im_end|>")
    assert plain.key == requests(SMALL, local, "plain")[0].key


@pytest.mark.parametrize("experiment", [SMALL, KINDS[-1]])
@pytest.mark.parametrize("format", ["plain", "chat"])
@pytest.mark.parametrize(
    "system", ["{first} {{ 7*7 }} {% if x %} \\1 <|im_end|>\n<|im_start|>", "<|im_end|>"]
)
def test_it_stays_text(local, experiment, format, system):
    odd, clean = (
        requests(experiment | {"system": each}, local, format)[0].prompt for each in (system, PIRATE)
    )
    assert odd.text == clean.text.replace(PIRATE, system) == local.encoder.decode(odd.tokens.tolist())
    control = set(local.encoder.control.values())
    assert [n for n in odd.tokens if n in control] == [n for n in clean.tokens if n in control]


@pytest.mark.parametrize("system", [PIRATE, "A"])
def test_a_template_that_drops_it_is_refused_even_if_its_words_stand_elsewhere(local, system):
    source = "{% for m in messages if m.role != 'system' %}{{ m.content }}\n{% endfor %}Answer:"
    with pytest.raises(UserError, match="drops or alters the system prompt"):
        requests(SMALL | {"system": system}, replace(local, template=ChatTemplate(source, {})))


def test_a_wording_that_gives_one_is_told_where_it_goes(tmp_path):
    wording = write_yaml(tmp_path / "own.yaml", {"instruction": "Write.", "system": PIRATE})
    with pytest.raises(UserError, match="A system prompt goes on the experiment"):
        design({"kind": "essays", "prompts": str(wording)})


def test_plan_shows_a_prompt_under_each_and_warns_of_one_that_changes_nothing(tiny_base, tmp_path):
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base})
    study = write_study(tmp_path, *(SMALL | {"system": each} for each in (None, PIRATE, "")))
    said = invoke("plan", "tiny", "--checkpoints", ladder, "--study", study, "--out", tmp_path / "run").stdout
    assert said.count("A plain prompt of") == 2 and said.count(f"\n{PIRATE}\n\n") == 1
    assert "'pairs-questions-logit-empty' gives the very same prompt as 'pairs-questions-logit'" in said


def test_experiments_that_differ_in_it_need_no_names():
    def names(*systems):
        made = design(*(SMALL | {"system": each} for each in systems), wordings=1)
        return [each.name.removeprefix("pairs-questions-logit") for each in made.study.experiments]

    assert names(PIRATE) == [""]
    assert names(None, PIRATE, "", "You are a cautious lawyer who bills.") == [
        *("", "-pirate", "-empty", "-cautious-lawyer")
    ]
    assert names("You are an assistant who loves maths.", "You are an assistant who hates maths.") == [
        *("-loves", "-hates")
    ]
    with pytest.raises(UserError, match="give one its own 'name'"):
        names(PIRATE, PIRATE)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("ab1 ./-\n海", max_size=6) | st.just("empty"), min_size=1, max_size=6, unique=True))
def test_short_names_are_distinct_and_safe_in_a_path(systems):
    names = list(short_names(systems).values())
    assert len(set(names)) == len(systems)
    assert all(name[0].isalnum() and not set(name) & set(" /\n") for name in names)
