"""The log behind a study's experiments. All those on one log get the same prompts, and keep them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from prefladder.config.ladders import Ladder
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.embedder import Embedder
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.study.dealing import FEWEST_ITEMS
from prefladder.study.over_items import OverItems
from prefladder.study.sample import Sample, Traffic
from prefladder.study.study import Study
from prefladder.study.traffic.log import Log, read_log
from prefladder.study.traffic.room import fitting
from prefladder.study.trial import Materials

if TYPE_CHECKING:
    from prefladder.study.traffic.pool import Pool

FEWEST_FOR_TOPICS = 4 * FEWEST_ITEMS
# The keys that decide which prompts are drawn, apart from the file.
_DRAWN_BY = {"columns", "categories", "topics", "embedder"}


@dataclass
class LogSource:
    experiments: Sequence[OverItems]
    seed: int
    ladder: Ladder
    sources: Sources

    @property
    def path(self) -> Path:
        return Path(self.experiments[0].items)

    @cached_property
    def log(self) -> Log:
        return read_log(self.path, self.experiments[0].columns, self.seed)

    @cached_property
    def digest(self) -> str:
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
        except OSError:
            return ""

    @cached_property
    def suits_topics(self) -> bool:
        prompts = self.log.prompts
        return len(prompts) >= FEWEST_FOR_TOPICS and (prompts["category"] == "").all()

    def held(self, study: Study, materials: dict[str, Materials]) -> Sample | None:
        """The largest sample that a run has of this log, under this name or another."""
        own = self.experiments[0]
        samples = [
            Sample(had.items, had.traffic)
            for each in study.experiments
            if isinstance(each, OverItems) and (had := materials[each.name]).traffic
            if study.seed == self.seed
            and each.model_dump(include=_DRAWN_BY) == own.model_dump(include=_DRAWN_BY)
            if each.items == own.items or had.traffic.digest == self.digest or self._was_at(Path(each.items))
        ]
        return max(samples, key=lambda each: len(each.items), default=None)

    def _was_at(self, path: Path) -> bool:
        """A run folder that was moved apart from its log names a file that is not there."""
        return path.name == self.path.name and not path.exists()

    def embedder(self, sample: Sample | None) -> Embedder:
        return Embedder.fetch(
            self.experiments[0].embedder, sample.traffic.embedder_commit if sample else None
        )

    @cached_property
    def _fitting(self) -> pd.DataFrame:
        prompts = self.log.prompts
        prompts = prompts[fitting(prompts["text"], self.experiments, self.ladder, self.sources)]
        if len(prompts) < min(2, len(self.log.prompts)):
            raise UserError(f"{self.path}: its prompts are too long for the context of these models.")
        return prompts.assign(category="") if self.experiments[0].topics else prompts

    def pool(self, sample: Sample | None) -> "Pool":
        """It has the sample's own prompts too, should the log have lost any."""
        from prefladder.study.traffic.pool import Pool

        if sample and not self.path.exists():
            raise UserError(
                f"Further prompts come from the log, and {self.path} is not there. If it or the run folder "
                "was moved, repeat `prefladder run` with the log's present path."
            )
        embedder, prompts = self.embedder(sample), self._fitting.sort_values("text")
        vectors = embedder.embed_cached(prompts["text"].tolist())
        if sample is None:
            return Pool.of(prompts, vectors, self.seed)
        if self.digest != sample.traffic.digest:
            notice(f"{self.path.name} has changed. Further prompts are drawn from it as it is now.")
        asked = pd.DataFrame(sample.items)
        if len(lost := asked[~asked["text"].isin(prompts["text"])]):
            vectors = np.r_[vectors, embedder.embed(lost["text"].tolist())]
            prompts = pd.concat([prompts, lost.reindex(columns=prompts.columns).assign(category="")])
        # An id may be a mere row number, which another prompt has now.
        ids = prompts["id"].where(~prompts["id"].isin(asked["id"]), prompts["id"] + f"-{self.digest[:6]}")
        return Pool.of(prompts.assign(id=ids), vectors, self.seed, asked["text"].tolist())

    def sample(self, held: Sample | None, blocks: int = 0) -> Sample:
        """With all that the experiments ask for, and at least this many `blocks`."""
        blocks = max(blocks, *(each.blocks or 0 for each in self.experiments))
        if held and blocks <= 1 + max(each["block"] for each in held.items):
            return held
        # Only now, since scikit-learn is slow to import.
        from prefladder.study.traffic import drawing

        pool = self.pool(held)
        if held:
            return drawing.drawn(held, pool, blocks)
        own = self.experiments[0]
        if own.topics or (own.topics is None and self.suits_topics and len(pool.prompts) >= 2 * FEWEST_ITEMS):
            groups = drawing.topics_of(pool, None if own.topics is True else own.topics, self.seed)
            groups = drawing.named(
                pool, groups, min(each.blocks or FEWEST_ITEMS for each in self.experiments)
            )
        else:
            groups = drawing.categories_of(pool, own.categories)
        traffic = Traffic(
            summary=self._summary(len(pool.prompts), sum(each.available for each in groups)),
            digest=self.digest,
            embedder_commit=self.embedder(None).commit,
            groups=tuple(groups),
            blocks=drawing.default_blocks(groups),
        )
        return drawing.drawn(Sample((), traffic), pool, max(blocks, traffic.blocks))

    def _summary(self, distinct: int, grouped: int) -> str:
        further = {
            "too long for the context": len(self.log.prompts) - len(self._fitting),
            "nearly the same as another": len(self._fitting) - distinct,
            "in other categories": distinct - grouped,
        }
        left_out = (*self.log.left_out, *(f"{count:,} {why}" for why, count in further.items() if count))
        return f"{replace(self.log, left_out=left_out).summary} That leaves {grouped:,} prompts."


def log_sources(study: Study, ladder: Ladder, sources: Sources) -> Iterator[LogSource]:
    """One for each file that is a log, or may get topics."""
    alike: dict[str, list[OverItems]] = {}
    for each in study.experiments:
        if isinstance(each, OverItems) and (each.log or each.topics or each.may_get_topics):
            alike.setdefault(digest(each.model_dump(include={"items", *_DRAWN_BY})), []).append(each)
    return (LogSource(each, study.seed, ladder, sources) for each in alike.values())


def with_samples(
    study: Study, ladder: Ladder, sources: Sources, held: tuple[Study, dict[str, Materials]] | None
) -> Study:
    """Each experiment on a log has its prompts drawn, unless the run has them already."""
    drawn: dict[str, OverItems] = {}
    for source in log_sources(study, ladder, sources):
        kept = held and source.held(*held)
        if not (kept or any(each.log or each.topics for each in source.experiments)):
            began_without = held and any(
                getattr(each, "items", "") == str(source.path) or each.name == source.experiments[0].name
                for each in held[0].experiments
                if not held[1][each.name].traffic
            )
            if began_without or not _suits_topics(source):
                continue
        if kept and source.digest not in ("", kept.traffic.digest):
            notice(
                f"{source.path.name} has changed, and this run keeps the prompts that it was started with. "
                "For a new draw, give a new --out."
            )
        sample = source.sample(kept)
        drawn |= {each.name: each.on(sample) for each in source.experiments}
    return study.model_copy(update={"experiments": tuple(drawn.get(e.name, e) for e in study.experiments)})


def _suits_topics(source: LogSource) -> bool:
    # Reading it as a table will report any problem, with all the others.
    with suppress(UserError):
        return source.suits_topics
    return False
