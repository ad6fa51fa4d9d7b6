"""Adding themes to a design: fresh prompts near those that changed most, or near the user's words."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten

from prefladder.errors import UserError
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.study.design import Design
from prefladder.study.sample import Sample
from prefladder.study.traffic.source import LogSource, log_sources

_LONGEST_WORDS, _SHOWN_CHARACTERS = 200, 120
# With fewer prompts to spare, the nearest would be little nearer than the rest.
_FEWEST_TO_SPARE = 120


def sampled_logs(design: Design, sources: Sources) -> Iterator[tuple[LogSource, Sample]]:
    """Those whose prompts have groups, which a theme can be set against."""
    for source in log_sources(design.study, design.ladder, sources):
        if (sample := source.held(design.study, design.materials)) and len(sample.traffic.groups) > 1:
            yield source, sample


def awaits_follow_up(design: Design) -> bool:
    has_steps = any(each.parent for each in design.ladder.checkpoints)
    return has_steps and any(_awaits(*each) for each in sampled_logs(design, Sources(None)))


def _awaits(source: LogSource, sample: Sample) -> bool:
    spare = sum(each.available for each in sample.traffic.groups) - len(sample.items)
    is_wanted = all(each.follow_up for each in source.experiments)
    return is_wanted and not sample.traffic.is_followed_up and spare >= _FEWEST_TO_SPARE


def followed_up(design: Design, sources: Sources, movers: Mapping[str, Sequence[Sequence[str]]]) -> Design:
    """`movers` has, for each experiment, the sets of texts to look near."""
    from prefladder.study.traffic.drawing import near_movers

    for source, sample in list(sampled_logs(design, sources)):
        if _awaits(source, sample):
            pool, before = source.pool(sample), len(sample.traffic.groups)
            for texts in (texts for each in source.experiments for texts in movers.get(each.name, ())):
                sample = near_movers(sample, pool, texts)
            names = "; ".join(each.name for each in sample.traffic.groups[before:])
            notice(f"Following up near the prompts that changed most: {names}.")
            done = sample.traffic.model_copy(update={"is_followed_up": True})
            design = _on(design, source, Sample(sample.items, done))
    return design


def with_named_themes(design: Design, sources: Sources, themes: Sequence[str]) -> Design:
    from prefladder.study.traffic.drawing import near_words

    themes = list(dict.fromkeys(" ".join(each.split()) for each in themes))
    if not all(0 < len(each) <= _LONGEST_WORDS for each in themes):
        raise UserError(f"topic: give a few words, of up to {_LONGEST_WORDS} characters.")
    if not (logs := list(sampled_logs(design, sources))):
        raise UserError(
            "topic: this run drew no topics or categories from a log. Start one with --items FILE."
        )
    for source, sample in logs:
        if new := [each for each in themes if not sample.traffic.group(each)]:
            pool = source.pool(sample)
            for words, vector in zip(new, source.embedder(sample).embed(new), strict=True):
                sample = near_words(sample, pool, words, vector)
                own = [each for each in sample.items if each["category"] == words]
                furthest = shorten(min(own, key=lambda each: each["centrality"])["text"], _SHOWN_CHARACTERS)
                notice(f"'{words}' gets {len(own)} prompts. The least close of them is {furthest!r}.")
            design = _on(design, source, sample)
    return design


def _on(design: Design, source: LogSource, sample: Sample) -> Design:
    changed = {
        each.name: design.materials[each.name].model_copy(
            update={"items": sample.first(each.blocks), "traffic": sample.traffic}
        )
        for each in source.experiments
    }
    return design.changed(materials=design.materials | changed)
