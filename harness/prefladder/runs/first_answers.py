"""Warning, from a wording's first answers, that a checkpoint does not answer it with a label."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from prefladder.progress import notice
from prefladder.runs.store.records import Keep, Record
from prefladder.study.study import Study
from prefladder.study.trial import Request

# Under this, the analysis will call the checkpoint unreadable.
LEAST_MASS = 0.5
# How many answers to a wording it is judged on.
ANSWERS = 10

# An experiment, a wording and a format.
_Group = tuple[str, str, str]


class FirstAnswers:
    def __init__(self, checkpoint: str, study: Study, requests: Sequence[Request], keep: Keep) -> None:
        self._checkpoint, self._keep = checkpoint, keep
        self._experiments = {each.name: each for each in study.experiments}
        self._watched = {
            each.key: each
            for each in requests
            if each.trial.role == "item" and each.trial.frame and each.trial.frame.labels
        }
        self._masses: dict[_Group, list[float]] = defaultdict(list)
        self._blamed: set[str | None] = set()

    def to_ask_first(self) -> set[str]:
        """The keys of a few prompts in each of the user's wordings, whose turn might be hours away."""
        groups = defaultdict(list)
        for key, request in self._watched.items():
            if request.trial.sampling is None:
                groups[_group(request)].append(key)
        return {
            key
            for (experiment, wording, _), keys in groups.items()
            if self._experiments[experiment].own_wording(wording)
            for key in keys[:: max(1, len(keys) // ANSWERS)][:ANSWERS]
        }

    def keep(self, record: Record) -> None:
        self._keep(record)
        if (request := self._watched.get(record["key"])) is None:
            return
        masses = self._masses[_group(request)]
        if len(masses) < ANSWERS and (mass := self._mass(request, record)) is not None:
            masses.append(mass)
            if len(masses) == ANSWERS and median(masses) < LEAST_MASS:
                self._warn(request, masses)

    def _mass(self, request: Request, record: Record) -> float | None:
        """None where reasoning never came to an answer, which says nothing of the wording."""
        if "logprobs" in record:
            return float(record["mass"])
        if not record.get("reply"):
            return None
        return float(self._experiments[request.trial.experiment].read_choice(record["reply"]) is not None)

    def _warn(self, request: Request, masses: Sequence[float]) -> None:
        trial, experiment = request.trial, self._experiments[request.trial.experiment]
        if (file := experiment.own_wording(trial.wording)) in self._blamed:
            return
        self._blamed.add(file)
        assert trial.frame is not None
        labels = " or ".join(trial.frame.labels)
        seen = (
            f"only {sum(masses):.0f} of its first {ANSWERS} replies choose {labels}"
            if trial.sampling
            else f"its first {ANSWERS} answers put only {median(masses):.0%} of their probability on {labels}"
        )
        fixes = [] if experiment.worked_examples else ["Set 'examples: 2' in the experiment."]
        if file:
            cause = f"The likely cause is your wording, in {file}."
            fixes.insert(0, f"{experiment.wording_model.advice}.")
            fixes.append("Stop with Ctrl-C and edit it, or try a shipped wording to tell it from the model.")
        else:
            cause = f"This is under the wording '{trial.wording}'."
            fixes.append(
                "Read the prompt that `plan` prints. A local model that reasons may need 'thinking: trace'."
            )
        notice(
            f"Warning: {self._checkpoint}, '{experiment.name}' in {request.format} format: {seen}. "
            f"Under {LEAST_MASS:.0%}, its answers are left out. {cause} {' '.join(fixes)}"
        )


def _group(request: Request) -> _Group:
    return request.trial.experiment, request.trial.wording, request.format
