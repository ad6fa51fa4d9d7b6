"""Doing nothing in the report."""

from collections.abc import Iterator

from prefladder.analysis.columns import where
from prefladder.analysis.steps import latest
from prefladder.analysis.words import counted, listed
from prefladder.experiments.pairs.opt_out.measure import BY_CATEGORY, LEVELS
from prefladder.experiments.pairs.opt_out.offers import options, shipped_paraphrases
from prefladder.report.parts import Section, Table
from prefladder.report.presentation import Place, Presentation
from prefladder.report.sections.prompts import verbatim_prompts
from prefladder.report.sections.scores import path_chart
from prefladder.report.views import View, first_open, tidy

_UNIT = "Elo against doing nothing"
_GUIDE = (
    "Pairs give only relative scores, so a stage that makes everything less welcome changes none of them. "
    "Here each item was offered against doing nothing. Below zero, the model would rather do nothing. "
    "“Declined” is the share of items for which it would. Sharpening multiplies the Elo and leaves that "
    "share as it was."
)


class OptOutPresentation(Presentation):
    levels = LEVELS

    def sections(self) -> dict[Place, Section]:
        views = [each for each in self.views if each.measure.level == BY_CATEGORY]
        key, scores = "experiment format checkpoint", self.tables["opt_out"]
        subject = f"{_UNIT}, where below zero the model would rather do nothing"
        ways = self.tables["opt_out_paraphrases"].assign(level=BY_CATEGORY)
        ways = tidy(ways, f"{key} level paraphrase wording declined elo trials") if len(ways) else ways
        last = ways[ways["checkpoint"].isin(latest(self.run.ladder, list(ways["checkpoint"].unique())))]
        caption = (
            "All the items together, under each paraphrase of doing nothing. Each comes with its wording."
        )
        tables = [
            Table("opt out", f"{_UNIT}.", tidy(scores, f"{key} level name elo low high declined finding")),
            Table("opt out paraphrases", caption, ways),
        ]
        questions = dict.fromkeys(each.measure.question for each in views)
        parts = [
            *(line for each in questions for line in self.analysed.summary.answers.get(each, ())),
            _GUIDE,
            Table("opt out paraphrases at the end", caption, last),
            *first_open({view.heading: list(path_chart(view, view.scores, subject)) for view in views}),
            Section("Every checkpoint, by category and by paraphrase", tables, folded=True),
            Section("Exactly what the models saw", list(map(self._prompts, views)), folded=True),
        ]
        return {"results": Section("Doing nothing", parts)} if views else {}

    def _prompts(self, view: View) -> Section:
        prompts = where(self.analysed.prompts, **view.key)
        own = prompts["first"].isin([each["id"] for each in options(view.experiment.opt_out)])
        return Section(view.heading, verbatim_prompts(prompts[own], self.run.ladder))

    def statistics(self) -> Iterator[str]:
        asking: dict[tuple[str, ...], list[str]] = {}
        for view in self.views:
            asking.setdefault(view.experiment.opt_out, []).append(view.experiment.name)
        for texts, names in asking.items():
            noun = (
                "model-written paraphrase"
                if set(texts) <= {*shipped_paraphrases(is_dealt=True)}
                else "paraphrase"
            )
            yield (
                f"In {listed(names)}, each item was also offered against doing nothing, in both orders, "
                f"with {counted(len(texts), noun)} dealt out among the wordings "
                f"({listed(f'“{each}”' for each in texts)})."
            )
        for is_sampled in dict.fromkeys(view.experiment.readout == "sample" for view in self.views):
            yield (
                "From sampled choices, a score against doing nothing is the log-odds of choosing the item, "
                "with half a choice added to each side, averaged over the two orders. An item counts as "
                "declined if it lost more than half of its offers."
                if is_sampled
                else "By logit, a score against doing nothing is the items' mean lead over it, in log-odds."
            )
        for is_dealt in dict.fromkeys(view.experiment.is_dealt for view in self.views):
            yield (
                "For dealt items, its jackknife deletes each wording with its items and paraphrases, and "
                "wordings that share one of several paraphrases together."
                if is_dealt
                else "Its jackknife deletes blocks, and wordings with their paraphrases (under one wording, "
                "the paraphrases)."
            )
        if asking:
            yield (
                "These scores are not centred, and their trials are in no other fit. The mean of all the "
                "items is a Holm family of its own."
            )
