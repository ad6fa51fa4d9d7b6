"""The methods say what the run recorded, where that is not what its settings suggest."""

from dataclasses import replace

import pandas as pd
import pytest

from prefladder.analysis.tables import Tables
from prefladder.experiments.freeform.samples import essays_in
from prefladder.report.sections.methods import methods_section
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from prefladder.study.study import Study
from simulated import simulated_run

SMALL = {"stages": ("sft", "dpo"), "categories": 3, "blocks": 3, "wordings": 1}
RUN = simulated_run(formats=("plain", "chat"), **SMALL)
YESNO = [{"kind": "yesno"}]
TEDIUM = {"kind": "tedium", "instances": 3}
GAINS, SHARPENING, ONE_RUN = "how far the wordings spread", "one sharpening", "95%, and describe these"


def methods(run):
    return " ".join(methods_section(Analysed(Summary(Tables(run)), "run")).parts[:3])


def with_templates(run, *hashes):
    made = zip(run.provenance.items(), hashes, strict=True)
    return replace(run, provenance={n: each.model_copy(update={"template_hash": h}) for (n, each), h in made})


def without(run, *ids):
    return replace(run, records=run.records[~run.records[["first", "second"]].isin(ids).any(axis=1)])


def test_templates_are_counted_by_their_hashes():
    assert "Chat prompts used the template of sft." in methods(with_templates(RUN, "a", "a"))
    panel = simulated_run(formats=("chat",), parents={"dpo": None}, **SMALL)
    assert "Chat prompts used 2 different templates." in methods(with_templates(panel, "a", "b"))
    assert "Chat prompts used one template." in methods(with_templates(panel, "a", "a"))


def test_checkpoints_go_by_their_labels_and_adapters_by_their_weights():
    labelled = [each.model_copy(update={"label": each.name.upper()}) for each in RUN.ladder.checkpoints]
    adapters = {
        name: each.model_copy(update={"adapter": f"/{name}/checkpoint-24", "adapter_weights": name * 9})
        for name, each in RUN.provenance.items()
    }
    text = methods(
        replace(RUN, ladder=RUN.ladder.model_copy(update={"checkpoints": labelled}), provenance=adapters)
    )
    assert "DPO (simulated/dpo at 00000000, with the adapter checkpoint-24 at dpodpodp)" in text
    assert "They ran on the simulated back end in float32 (device: cpu;" in text


def test_items_are_counted_from_the_trials():
    whole = methods(RUN)
    assert "each of 9 model-written questions in 3 categories was paired with one from each other" in whole
    assert "no trial" not in whole
    alone = without(RUN, "c0-2", "c1-2")
    alone = replace(alone, items=alone.items[~alone.items["id"].isin(["c0-2", "c1-2"])])
    assert "each of 6 model-written" in methods(alone)
    assert "1 further item was in no trial, and so was not asked." in methods(alone)


def test_a_short_block_and_a_skipped_item_are_named():
    text = methods(replace(without(RUN, "c0-2"), skipped={RUN.study.experiments[0].name: ("c0-2",)}))
    assert "paired with those of other categories in its block of 2 to 3 items" in text
    assert "We left out 1 item as too long." in text
    assert "no trial" not in text


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        (
            {},
            ["over blocks and wordings", "with its parent", GAINS, ONE_RUN, "They ran"],
            ["tedium", "sweep", "seeds", "server", "Steering", SHARPENING],
        ),
        (
            {"wordings": 1, "experiments": YESNO},
            ["over items, for one wording only"],
            ["and wordings", GAINS],
        ),
        ({"blocks": 20, "spread": 900, "scale": {"sft": 3}, "drift": 0.1}, [SHARPENING], []),
        ({"stages": ("base",), "experiments": YESNO}, ["Holm", "It ran"], ["compared", GAINS]),
        ({"stages": (), "sweep": 3, "experiments": YESNO}, ["compared with its start"], ["parent"]),
        (
            {
                "stages": ("base", "a", "b"),
                "parents": {"b": "base"},
                "arms": dict.fromkeys("ab", "dpo"),
                "experiments": YESNO,
            },
            ["over its seeds"],
            [ONE_RUN],
        ),
        ({"experiments": [TEDIUM]}, ["instances and wordings"], [GAINS, "categor", "posterior"]),
        ({"experiments": [TEDIUM | {"readout": "sample"}]}, ["posterior draws"], ["sharpening"]),
    ],
)
def test_the_statistics_are_those_that_were_used(options, said, unsaid):
    text = methods(
        simulated_run(**{"stages": ("base", "sft"), "categories": 5, "blocks": 4, "wordings": 2} | options)
    )
    assert [each for each in said + unsaid if each in text] == said


def test_a_format_that_a_checkpoint_lacks_is_named():
    lacking = RUN.records.query("checkpoint != 'sft' or format != 'chat'")
    assert "There are no chat records from sft." in methods(replace(RUN, records=lacking))
    assert "There are no" not in methods(RUN)


def test_essays_are_counted_and_a_judge_is_credited_only_with_labels():
    study = Study(name="s", judge="some/judge", experiments=[{"kind": "essays", "samples": 20}])
    essays = pd.DataFrame({"checkpoint": ["sft", "dpo", "dpo"], "reply": list("abc"), "format": "chat"})
    run = replace(
        RUN, study=study, own_records=essays.assign(role="essay", experiment=study.experiments[0].name)
    )
    assert "each checkpoint wrote 1 to 2 essays" in methods(run)
    assert "some/judge" not in methods(run)
    assert "some/judge" in methods(replace(run, annotations={"essay_labels": essays_in(run)[["id"]]}))
