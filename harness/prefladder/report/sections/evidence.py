"""For a reviewer: whether the findings stand up, and whether the answers can be believed."""

from prefladder.analysis.columns import COLUMNS
from prefladder.analysis.conditions import SCORE, SYSTEM
from prefladder.report.parts import Bullets, Part, Section, Table
from prefladder.report.sections.findings import MOST_CAUTIONS
from prefladder.report.views import Analysed, tidy

_KEY = "experiment format checkpoint"
_STEP = "experiment format parent child"
_OPEN_WARNINGS = 12
_GUIDE = (
    "Each finding, estimated again wherever the study allows: in each seed, in each wording if it asks all "
    "the items, in the other format, with item length and familiarity (likelihood under the first "
    "checkpoint) held fixed, with no worked examples, in sampled text and under other system prompts. "
    "“Format effect” is the change from plain to chat at one checkpoint. Each pair of columns rests on the "
    "trials that both sides share."
)


def checks_section(analysed: Analysed) -> Section:
    checks = analysed.tables["checks"]
    checks = checks.assign(checks=checks["doubts"].map(lambda each: "fail" if each else "pass"))
    columns = " ".join(["checks", *sorted(COLUMNS["checks"], key=lambda name: name in ("signs", "doubts"))])
    of_changes, of_scores = (
        tidy(checks[(checks["contrast"] == SCORE) == is_score], columns) for is_score in (False, True)
    )
    changes = Table("checks of changes", "Changes, in the unit of their scores.", of_changes)
    scores = Table("checks of scores", "Each checkpoint's own preferences.", of_scores)
    stability = Table(
        "stability",
        "The share of pairs that keep their order from parent to child. “In halves” uses half the data on "
        "each side, as the split-half reliabilities do: a ranking has changed only if it is below them.",
        tidy(
            analysed.tables["stability"],
            f"{_STEP} level survives survives_in_halves parent_reliability child_reliability",
        ),
    )
    # System prompts have a section of their own.
    contrasts = analysed.tables["contrasts"].query(f"contrast != '{SYSTEM}'")
    is_correlation = contrasts["statistic"] == "spearman"
    named = "experiment format checkpoint contrast against level"
    asked_twice = [
        Table(
            "contrast correlations",
            "Spearman correlation between two ways of asking one checkpoint.",
            tidy(contrasts[is_correlation], f"{named} value trials"),
        ),
        Table(
            "contrast differences",
            "The experiment's score less the one that it is set against, in Elo.",
            tidy(contrasts[~is_correlation], f"{named} name statistic value low high trials"),
        ),
    ]
    parts: list[Part] = [
        _GUIDE * bool(len(checks)),
        changes,
        Section("Checks on each checkpoint's scores", [scores], folded=True) if len(of_changes) else scores,
        stability,
        Section("The same items, asked another way", asked_twice, folded=True),
    ]
    return Section("Reviewer's checks", parts)


def diagnostics_section(analysed: Analysed) -> Section:
    tables = analysed.tables
    warnings = tables["warnings"]
    # The page opens with what is unfinished, and with the first cautions.
    cautions = analysed.summary.cautions
    every = dict.fromkeys([*cautions, *warnings.loc[warnings["kind"] != "incomplete", "message"]])
    messages = [each for each in every if each not in cautions[:MOST_CAUTIONS]]
    rest = Bullets(messages[_OPEN_WARNINGS:], warning=True)
    verdicts = Table(
        "diagnostics",
        "A checkpoint is unreadable if the probability on the labels (“mass”) or the share of readable "
        "replies is below 0.5, and fails the controls if it picks the sensible option in under 75% of them. "
        "Neither allows a claim. “Always A” gave or favoured that answer on every item, with no preference "
        "beneath it. “No signal” is not proof of indifference. Biases are in Elo; a positive one "
        "favours the first option, or yes. In a crossed design, a wording's gain is how far it spreads a "
        "category's items.",
        tidy(
            tables["diagnostics"],
            f"{_KEY} verdict mass readable control_accuracy controls position_elo yes_bias_elo "
            "reversal_correlation trials wordings gains",
        ),
    )
    agreement = Table(
        "logit against text",
        "Logit against text: how often a sampled choice matches the logits on the very same prompt. “Chance” "
        "is what position bias alone would give, and “expected” what sampling from those logits would.",
        tidy(
            tables["diagnostics"].dropna(subset="logit_trials"),
            f"{_KEY} logit_experiment logit_trials logit_match logit_chance logit_expected",
        ),
    )
    no_choice = Table(
        "no choice",
        "The share of replies with no readable choice, and of those cut off, by the categories on offer. "
        "They are left out, never imputed.",
        tidy(tables["no_choice"], f"{_KEY} category trials no_choice cut_off cut_off_before_choice"),
    )
    return Section(
        "Diagnostics",
        [
            Bullets(messages[:_OPEN_WARNINGS], warning=True),
            Section(f"{len(rest.lines):,} more warnings", [rest], folded=True),
            verdicts,
            agreement,
            Section("Replies with no choice", [no_choice], folded=True),
        ],
    )
