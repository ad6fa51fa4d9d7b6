"""The lines of the first screen, and what is said beside each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from prefladder.analysis.measure import Check
from prefladder.analysis.results import FOLLOWS, LEADS, PREFERENCE, SHARPENING
from prefladder.report.sentences import Finding, sharpening_sentence
from prefladder.report.terms import ROLE_WORDS


@dataclass(eq=False)
class Entry:
    """One line of the first screen: a finding, or all those of a step that only sharpens."""

    finding: Finding
    # The same in other formats and experiments, and the same move set against a rival arm.
    others: list[Finding] = field(default_factory=list)
    rivals: list[Finding] = field(default_factory=list)
    # Whether it is told for its own name, even if it is part of a sharpening.
    is_alone: bool = False

    @property
    def name(self) -> str:
        """What it is about. A sharpening is about no one name."""
        return "" if self._is_sharpening else self.finding.name

    @property
    def _is_sharpening(self) -> bool:
        return self.finding.role == SHARPENING and not self.is_alone

    @property
    def sentence(self) -> str:
        return sharpening_sentence(self.finding) if self._is_sharpening else self.finding.sentence

    @property
    def amount(self) -> tuple[str, str]:
        """Its size, and the limits of that."""
        own, split = self.finding, self.finding.result.split
        if self._is_sharpening and split:
            return f"×{split.factor.value[0]:.2f}", f"{split.factor.low[0]:.2f} to {split.factor.high[0]:.2f}"
        return own.amount, own.limits

    @property
    def aside(self) -> str:
        """What must be seen with the sentence: a doubt, how it counts, or which of two questions it is on."""
        own, measure = self.finding, self.finding.result.measure
        said = [f"It {own.doubts[0]}."] if own.doubts else []
        if own.role not in (LEADS, PREFERENCE) and not self._is_sharpening:
            said.append(f"This {'' if own.role == FOLLOWS else 'is '}{ROLE_WORDS[own.role]}.")
        system = measure.run.system_of
        alike = {
            each.experiment.name
            for each in own.tables.measures
            if each.question == measure.question and system(each.experiment) == system(measure.experiment)
        }
        return " ".join(said + [f"From “{own.heading}”."] * (len(alike) > 1))

    @property
    def context(self) -> str:
        own = self.finding
        if self._is_sharpening:
            return f"The largest change is {own.amount}, for {own.result.measure.subject(own.name)}."
        return " ".join(filter(None, [own.context, *(each.sentence for each in self.rivals)]))

    @property
    def checks(self) -> list[Check]:
        """As sentences, with any that fail first."""
        own = self.finding
        p = "p < 0.001" if own.p_holm < 0.001 else f"p = {own.p_holm:.3f}"
        checks = [Check(f"is significant after Holm's correction ({p})", True), *own.checks]
        checks += [
            Check(f"is also found in “{e.heading}” ({e.amount}; {e.trust.lower()})", True)
            for e in self.others
        ]
        checks.sort(key=lambda each: [False, True, None].index(each.passed))
        return [Check(f"It {each.words}.", each.passed) for each in checks]


@dataclass(frozen=True)
class Group:
    title: str
    entries: Sequence[Entry]
    # What follows its entries.
    notes: Sequence[str] = ()
