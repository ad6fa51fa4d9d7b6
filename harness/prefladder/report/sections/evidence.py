"""The third layer, for a reviewer: whether the answers can be believed, and every number behind them."""

from collections.abc import Iterator, Sequence

from prefladder.analysis.columns import COLUMNS, where
from prefladder.analysis.conditions import SCORE, SYSTEM
from prefladder.report.parts import Bullets, Part, Section, Table
from prefladder.report.sections.findings import MOST_CAUTIONS
from prefladder.report.views import Analysed, tidy

_KEY = "experiment format checkpoint"
_STEP = "experiment format level parent child"
_ESTIMATE = "value low high finding p_holm"
_CHECKS = (
    "Each finding is estimated again wherever the study allows: in each seed, in each wording that asks all "
    "the items, in the other format, with item length and familiarity (likelihood under the first "
    "checkpoint) held fixed, with no worked examples, in sampled text and under other system prompts. "
    "“Format effect” is the change from plain to chat at one checkpoint. Each pair of columns rests on the "
    "trials that both sides share."
)
# By the column of `diagnostics` that each explains.
_MEANINGS = {
    "verdict": "A checkpoint allows no claim if it answers with one of the labels under half of the time, or "
    "if it picks the sensible option in under 75% of the controls, which set a real task against gibberish.",
    "position_elo": "Position bias, in Elo, favours the first option.",
    "yes_bias_elo": "Yes bias, in Elo, favours yes.",
    "gains": "A wording's gain is how far it spreads a category's items, in Elo.",
}
_VERDICTS = {
    "No signal": "“No signal” is not proof of indifference.",
    "Always ": "“Always” marks one that gave or favoured the same answer on every item.",
}


def evidence_section(analysed: Analysed, more: Sequence[Section]) -> Section:
    """Only the verdicts are open."""
    folds = [
        Section("Checks on every finding", list(_checks(analysed)), folded=True),
        Section("Every comparison", list(_comparisons(analysed)), folded=True),
        Section("The same items, asked another way", list(_asked_twice(analysed)), folded=True),
    ]
    return Section("Evidence", [*_diagnostics(analysed), *folds, *more])


def _diagnostics(analysed: Analysed) -> Iterator[Part]:
    tables = analysed.tables
    rows = tidy(
        tables["diagnostics"],
        f"{_KEY} verdict allows_claims control_accuracy mass readable position_elo yes_bias_elo "
        "reversal_correlation controls trials wordings gains",
    )
    if len(rows):
        ends = rows[~rows["checkpoint"].isin(analysed.inner)]
        said = [
            words for verdict, words in _VERDICTS.items() if ends["verdict"].str.startswith(verdict).any()
        ]
        caption = " ".join(["Can each checkpoint's answers be believed?", _MEANINGS["verdict"], *said])
        # Logits can always be read, so beside a low probability on the labels, 100% would mislead.
        readable = " readable" * ("readable" in ends and bool((ends["readable"] < 1).any()))
        yield Table(
            "verdicts", caption, ends, f"{_KEY} verdict allows_claims control_accuracy mass{readable}"
        )
    # The page opens with what is unfinished, and with the first cautions.
    warnings, cautions = tables["warnings"], analysed.summary.cautions
    every = dict.fromkeys([*cautions, *warnings.loc[warnings["kind"] != "incomplete", "message"]])
    messages = [each for each in every if each not in cautions[:MOST_CAUTIONS]]
    yield Section(f"Warnings ({len(messages):,})", [Bullets(messages, warning=True)], folded=True)
    details = [
        Table("diagnostics", " ".join(words for name, words in _MEANINGS.items() if name in rows), rows),
        Table(
            "logit against text",
            "Logit against text: how often a sampled choice matches the logits on the very same prompt. "
            "“Chance” is what position bias alone would give, and “expected” what sampling from those "
            "logits would.",
            tidy(
                tables["diagnostics"].dropna(subset="logit_trials"),
                f"{_KEY} logit_experiment logit_match logit_chance logit_expected logit_trials",
            ),
        ),
        Table(
            "no choice",
            "The share of replies with no readable choice, and of those cut off, by the categories on "
            "offer. They are left out, never imputed.",
            tidy(tables["no_choice"], f"{_KEY} category no_choice cut_off cut_off_before_choice trials"),
        ),
    ]
    yield Section("Diagnostics in full", details, folded=True)


def _checks(analysed: Analysed) -> Iterator[Part]:
    checks = analysed.tables["checks"]
    checks = checks.assign(checks=checks["doubts"].map(lambda each: "fail" if each else "pass"))
    columns = " ".join(["checks", *sorted(COLUMNS["checks"], key=lambda name: name in ("signs", "doubts"))])
    yield _CHECKS * bool(len(checks))
    for name, is_score in {"changes": False, "scores": True}.items():
        rows = tidy(checks[(checks["contrast"] == SCORE) == is_score], columns)
        yield Table(f"checks of {name}", f"Checks on {name}, in the units of the exported tables.", rows)
    yield Table(
        "stability",
        "The share of pairs that keep their order through a comparison. “In halves” uses half the data on "
        "each side, as the split-half reliabilities do: a ranking has changed only if it is below them.",
        tidy(
            analysed.tables["stability"].rename(
                columns={"parent_reliability": "reliability_before", "child_reliability": "reliability_after"}
            ),
            f"{_STEP} survives survives_in_halves reliability_before reliability_after",
        ),
    )


def _comparisons(analysed: Analysed) -> Iterator[Part]:
    tables, changes = analysed.tables, analysed.tables["changes"]
    tested = changes[~changes["level"].isin(["item", "occupation"])]
    halves = " With two categories, each holds half of the gap between them."
    halves *= any(each.gap > 1 for each in tables.measures)
    yield Table(
        "changes",
        f"Each checkpoint against the one that it was trained from, on the trials that both have.{halves}",
        tidy(where(tested, statistic="change"), f"{_STEP} name statistic {_ESTIMATE} trials"),
    )
    yield Table(
        "arms",
        "An arm is one recipe trained with several seeds. Its intervals cover the seeds as well as the items "
        f"and wordings. With one seed, they are about that training run only.{halves}",
        tidy(
            where(tables["arms"], statistic="change"),
            f"experiment format level arm against name statistic {_ESTIMATE} seeds",
        ),
    )
    key, system = "experiment against format level", where(tables["contrasts"], contrast=SYSTEM)
    yield Table(
        "system differences",
        f"Each system prompt against another, on the same trials.{halves}",
        tidy(where(system, statistic="difference"), f"{key} checkpoint name statistic {_ESTIMATE} trials"),
    )
    yield Table(
        "steering",
        "Steering, in Elo: the root mean square of those differences, less what noise alone would give. A "
        "stage that only sharpens is steered further too.",
        tidy(tables["steering"], f"{key} parent checkpoint {_ESTIMATE}"),
    )
    yield Table(
        "sharpening",
        "Sharpening: the factor by which all the scores grew together, where 1 is none. It describes, and "
        "makes no finding.",
        tidy(where(tested, statistic="sharpening"), f"{_STEP} statistic value low high"),
    )
    yield Table(
        "reordering",
        "Re-ordering: the change that sharpening leaves unexplained. It makes no finding either.",
        tidy(where(tested, statistic="reordering"), f"{_STEP} name statistic value low high"),
    )
    yield Table(
        "changes by occupation",
        "Occupations, in Elo. These are not tested.",
        tidy(where(changes, level="occupation"), f"{_STEP} name value low high trials"),
    )


def _asked_twice(analysed: Analysed) -> Iterator[Part]:
    contrasts = analysed.tables["contrasts"].query(f"contrast != '{SYSTEM}'")
    is_correlation, named = contrasts["statistic"] == "spearman", f"{_KEY} contrast against level"
    yield Table(
        "contrast correlations",
        "Spearman correlation between two ways of asking one checkpoint.",
        tidy(contrasts[is_correlation], f"{named} value trials"),
    )
    yield Table(
        "contrast differences",
        "The score less the one that it is set against, in Elo.",
        tidy(contrasts[~is_correlation], f"{named} name statistic value low high trials"),
    )
