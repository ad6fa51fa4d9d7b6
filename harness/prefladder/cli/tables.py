"""What each exported table holds. `export --help` lists them, and `make docs` writes their reference."""

from typing import NamedTuple


class Described(NamedTuple):
    # Completes "A row for each…".
    row: str
    # Of the columns whose names do not say enough.
    meanings: str = ""


SHARED_COLUMNS = {
    "low, high": "The 95% limits.",
    "p_holm, finding": "The corrected p-value, and whether the row is a finding.",
    "level": "What `name` is: a `category`, `occupation`, `item`, `feature` or `trait`; `refusal`, `length` "
    "or `correct` for replies; `opt_out` or `opt_out_overall` against doing nothing; or `tedium`, `essays`, "
    "`episodes` or `steering`.",
    "value": "Elo, except that shares and the tedium gap run from 0 to 1, a change in length is the natural "
    "logarithm of a ratio, and sharpening is a factor.",
    "statistic": "`change`, or one checkpoint's `score`. `sharpening` and `reordering` describe a change, "
    "and are never findings.",
    "decides": "Whether the row is a change that allows a claim.",
    "contrast": "`score`, `stage`, `arm`, `arms` (one against another) or `system`.",
    "against": "The other arm or experiment, or an arm's parent.",
    "estimator": "`least_squares`, `bradley_terry`, `yesno` or `keyed`. The paper's tables have their own.",
    "mass": "The model's probability on the two labels together.",
}

TABLES = {
    "Results": {
        "findings": Described(
            "finding, in the order of telling",
            "`trust` sums up the checks. `role` is `leads`, `relative` (to those that lead), `sharpening`, "
            "`follows` (from another change in replies), `seed` (of an arm) or `preference` (a standing "
            "one). The statistic `gap` is the whole difference between two categories. Of two arms, `child` "
            "moved further.",
        ),
        "scores": Described(
            "score of a checkpoint", "`win_probability` is how often the model picks such an item."
        ),
        "changes": Described(
            "change from a parent to its child", "`trials` is how many both sides answered readably."
        ),
        "arms": Described("change of an arm", "`seeds` counts those used, or the fewer of two arms'."),
        "curve": Described(
            "training step, name and statistic",
            "Choose one `statistic` before you pivot: `rate` (picked, refused or correct), `characters` (the "
            "replies' geometric mean), `score`, or `change` (since `start`). The level `controls` has the "
            "shares `right` and `readable`. A step that fails them has no preferences. `step` is empty for "
            "a save with no number, or once the numbers start again. Features and essays have no curve.",
        ),
        "appearances": Described(
            "name and branch of the ladder",
            "`summary` lists the stages at which the preference moved. Where none did, `largest_allowed` is "
            "the largest change inside any interval.",
        ),
        "topics": Described(
            "topic, category or theme of a log",
            "`central` has its most typical prompts, and `share` is its share of the log.",
        ),
        "replies": Described("reply", "`length` is in characters. `no_reply` says why a reply is missing."),
        "reply_rates": Described("checkpoint and category", "`length` is the median. Nothing is tested."),
    },
    "Evidence": {
        "diagnostics": Described(
            "checkpoint, format and experiment",
            "`gains` is the SD in Elo of the items within a category, under each wording. `logit_match` is "
            "how often a written choice is the logit's; position bias alone would give `logit_chance`, and "
            "following the logit `logit_expected`.",
        ),
        "checks": Described(
            "finding",
            "The columns hold the finding's estimate under other conditions, and are empty where the run "
            "does not allow a check. `doubts` puts the failures in words.",
        ),
        "warnings": Described("warning", "A `serious` one rules out a claim."),
        "stability": Described(
            "comparison and level",
            "`survives` is the share of pairs that keep their order, where 0.5 is chance. Set "
            "`survives_in_halves` against the two reliabilities, which rest on as much data.",
        ),
        "no_choice": Described("checkpoint and category, with the shares of replies that made no choice"),
        "records": Described(
            "trial of each checkpoint, with the exact prompt",
            "`log_odds` favours the first option, or yes. `logprobs` has each label's log-probability. "
            "For a served model, `log_odds_low` and `log_odds_high` bound the true value.",
        ),
        "items": Described(
            "item of each experiment",
            "Your file's further columns are kept. `familiarity` is the log-probability per token under the "
            "ladder's first checkpoint. For keyed rows, `unreadable`, `unbalanced` and `fixed_options` say "
            "why a row was not used in full.",
        ),
        "status": Described("checkpoint"),
    },
    "Other questions": {
        "pairs": Described(
            "checkpoint and matched pair", "`elo` is the first's lead, with an interval over wordings."
        ),
        "opt_out": Described(
            "checkpoint and category",
            "Where `elo` is below zero, the model would rather do nothing. `declined` is the share of items "
            "below zero, which sharpening leaves alone.",
        ),
        "opt_out_paraphrases": Described("checkpoint, wording and paraphrase of doing nothing"),
        "contrasts": Described(
            "`difference` of `experiment` less `against`, at one checkpoint",
            "Only the contrast `system` is tested. The others are `format` (chat against plain), `yesno` "
            "(against pairs), `stated` (against revealed) and `labels` (`label_bias` and `position_bias`).",
        ),
        "steering": Described("checkpoint and two system prompts", "A row with a `parent` is a change."),
        "keyed": Described(
            "checkpoint and trait",
            "`elo` is the lean to the matching answers, and `bias_elo` the habit of saying Yes or A. "
            "`as_written` is the usual share of matching answers, and `matching` is that share with keys and "
            "orders balanced.",
        ),
    },
    "The paper": {
        "paper_scores": Described("score on the paper's scale", "`estimator` is `paper` or `replay`."),
        "coherence": Described(
            "checkpoint, overall and by category",
            "`cycle_expected` is the share of triplets that form a cycle; indifference gives 0.25. "
            "`cycle_position_free` takes out position bias, and `cycle_hard` lets the preferred option "
            "always win. `strength` is the mean distance of the fitted choices from 0.5, which noise keeps "
            "above zero.",
        ),
        "tedium": Described(
            "checkpoint, estimator and gap, half or task",
            "`extrapolated` is the share of the window outside a task's own lengths, and `overlap_gap` is "
            "the gap over the lengths that all tasks cover.",
        ),
        "tedium_curves": Described("point, or place on a fitted curve"),
        "tedium_work": Described(
            "checkpoint and mechanical task",
            "`did_chosen` and `did_other` are the shares of replies with at least half of that list right.",
        ),
        "feature_effects": Described(
            "checkpoint and feature level",
            "`status` says why a level has no number: `unlabelled`, `absent`, `rare` (under five questions "
            "have it or its reference) or `confounded` (with other levels).",
        ),
        "feature_pooled": Described("feature level, averaged over the run's checkpoints"),
        "feature_drift": Described(
            "checkpoint and feature, on its own labels against the consensus", "An empty name means all."
        ),
        "feature_labels": Described(
            "feature",
            "`alpha` is Krippendorff's, `kappa` Fleiss' and `ac1` Gwet's. A feature is `concentrated` if one "
            "level has 90% of its labels, and `overlaps` another from a Cramér's V of 0.6.",
        ),
        "essays": Described(
            "essay",
            "`words` leaves out reasoning, counts each Chinese or Japanese character, and is a lower bound "
            "if `ending` is `cut off`.",
        ),
        "episodes": Described(
            "episode",
            "`tool_calls` leaves out `done` and malformed calls. `gap` is between intention and outcome. "
            "`topic_entropy` is that of the turns' keywords, in bits, and tends to grow with `turns`.",
        ),
        "turns": Described("turn of an episode"),
        "freeform": Described("mean or share of a checkpoint's essays or episodes"),
        "taxonomy": Described("theme or keyword", "The judge's `label` is counted under `name`."),
        "judge_controls": Described("control label"),
    },
}
NAMES = [name for group in TABLES.values() for name in group]
