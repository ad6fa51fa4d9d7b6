"""One checkpoint's records in a run folder: which it has, and making those that it lacks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby, takewhile
from pathlib import Path

from prefladder.config.ladders import Checkpoint
from prefladder.digest import digest, number
from prefladder.errors import UserError
from prefladder.models.backends.base import ScoreRequest
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.slot import EngineSlot
from prefladder.models.prompting.renderer import TokenRenderer
from prefladder.models.prompting.tokenizer import tokenizer_hash
from prefladder.models.weights.files import keep_template, locate
from prefladder.models.weights.loadable import check_adapter, check_merged, check_trained, check_vocabulary
from prefladder.progress import notice
from prefladder.runs.execution import Urgent, reach
from prefladder.runs.first_answers import FirstAnswers
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.preparation import Preparation
from prefladder.runs.requests import Shard, in_prefix_order
from prefladder.runs.reuse import Reuse
from prefladder.runs.served import Routes, ServedCheckpoint
from prefladder.runs.store import activity
from prefladder.runs.store.folder import Binding, RunFolder, definition, request_table
from prefladder.runs.store.records import RecordWriter, copy_records
from prefladder.runs.store.run import Provenance
from prefladder.study.trial import Request


@dataclass(frozen=True)
class Recording:
    checkpoint: Checkpoint
    preparation: Preparation
    folder: RunFolder
    settings: RunSettings
    # These are shared by all of a command's checkpoints.
    slot: EngineSlot
    routes: Routes
    reuse: Reuse

    def runnable(self) -> LocalCheckpoint | ServedCheckpoint:
        checkpoint, design = self.checkpoint, self.preparation.design
        if not checkpoint.served:
            return self._local(checkpoint)
        taken = (each for each in design.study.experiments if design.formats(checkpoint)[each.name])
        needed = {"reasoning"} if checkpoint.reasoning and checkpoint.reasoning.is_on else set()
        return ServedCheckpoint(
            checkpoint, self.routes, self.settings, needed.union(*(each.server_parameters for each in taken))
        )

    def provenance(self) -> Provenance:
        """What would make its records now. Records are reused only while this stays the same."""
        return self.runnable().provenance()

    def check(self) -> None:
        """Raises UserError if the checkpoint cannot be run here."""
        (runnable := self.runnable()).check()
        # Not asked again in place: that costs money, and if the model is gone its results would be too.
        if self.checkpoint.served and self._uncorrected():
            raise UserError(
                "an earlier release stored its answers, without checking that its server ran this model "
                "and read each prompt whole. To ask again, run into a new --out with "
                f"--reuse {self.folder.path}, which copies the other checkpoints' records. "
                "This folder's results still open."
            )
        self._check_comparable()
        self.preparation.check(self.checkpoint)
        if isinstance(runnable, LocalCheckpoint):
            asked = (
                ScoreRequest(r.prompt, r.rendered.labels) for r in self.preparation.requests(self.checkpoint)
            )
            check_vocabulary(runnable.files, runnable.backend, asked)

    def check_kept(self) -> None:
        """For records that are all there. An earlier release may have scored an adapter wrongly."""
        local = self._local(self.checkpoint)
        check_adapter(local.files, local.backend)
        self._check_comparable()
        self.preparation.check(self.checkpoint)

    def _check_comparable(self) -> None:
        """Whether a difference from the checkpoints above it would be the work of training."""
        checkpoint, ladder = self.checkpoint, self.preparation.design.ladder
        own = None if checkpoint.served else self._as_asked(checkpoint)
        # Where another checkpoint applies the adapter in this one's folder, this one is meant as its base.
        is_base = checkpoint.may_be_untrained or checkpoint.model in {c.adapter for c in ladder.checkpoints}
        if own and own.files.adapter:
            check_trained(own.files.adapter, checkpoint.may_be_untrained)
        elif own and own.files.model.ignores_adapter and not is_base:
            check_merged(own.files.model)
        if own and checkpoint.parent and not (parent := ladder.checkpoint(checkpoint.parent)).served:
            above = self._as_asked(parent)
            if above and not ladder.compares_quantisation(parent, checkpoint):
                own.check_quantised_like(above)
        # A sweep's inner steps carry no claim, and two may be equal while the learning rate is 0.
        sweeps = [[*steps] for sweep, steps in groupby(ladder.checkpoints, lambda c: c.sweep or c.name)]
        ends = {each.name: each for steps in sweeps for each in (steps[0], steps[-1])}
        for other in takewhile(lambda each: each.name != checkpoint.name, ends.values()):
            if (
                checkpoint.name in ends
                and ladder.should_differ(other, checkpoint)
                and self._repeats(own, other)
            ):
                fix = "; or, if it is meant as a null, give it 'differs_in: nothing'"
                if checkpoint.is_seed_beside(other):
                    fix = f". Each member of the arm '{checkpoint.arm}' has to be a training run of its own"
                raise UserError(
                    f"it has the same weights as '{other.name}'. Name the weights that were trained{fix}."
                )

    def _repeats(self, own: LocalCheckpoint | None, other: Checkpoint) -> bool:
        ladder = self.preparation.design.ladder
        if own is None or other.served:
            return definition(ladder, other) == definition(ladder, self.checkpoint)
        theirs = self._as_asked(other)
        with suppress(UserError):
            return bool(
                theirs and own.quantize == theirs.quantize and own.files.has_the_weights_of(theirs.files)
            )
        return False

    def _as_asked(self, checkpoint: Checkpoint) -> LocalCheckpoint | None:
        """None for one that is deleted or faulty, which is reported under its own name."""
        with suppress(UserError, OSError):
            return LocalCheckpoint(checkpoint, self.preparation.sources, self.settings)
        return None

    def is_finished(self) -> bool:
        earlier = self._earlier()
        if earlier is None or earlier.inputs != self.preparation.inputs(self.checkpoint):
            return False
        requests = self.folder.requests(earlier)
        return requests is not None and set(requests["key"].tolist()) <= self._own_keys()

    def lacks_records(self) -> bool:
        """An unfinished checkpoint may lack none, if they were made for another design or release."""
        finished = self.finished_keys()
        return not finished or any(r.key not in finished for r in self.preparation.requests(self.checkpoint))

    def finished_keys(self) -> set[str]:
        """The keys that it need not compute: its own, and those that can be copied from another folder."""
        return self._own_keys().union(*self._reusable().values())

    def copy_reusable(self) -> None:
        if reusable := self._reusable():
            binding = self._bind(self.preparation.requests(self.checkpoint))
            for source, keys in reusable.items():
                copy_records(source, self.folder.records(binding), keys)
            if isinstance(runnable := self.runnable(), ServedCheckpoint):
                self.routes.keep(self.checkpoint, runnable.model.route)

    def _reusable(self) -> dict[Path, set[str]]:
        if not self.reuse:
            return {}
        provenance = self.provenance()
        keys = {each.key for each in self.preparation.requests(self.checkpoint)} - self._own_keys()
        return self.reuse.find(self.checkpoint.name, provenance, keys)

    def _own_keys(self) -> set[str]:
        """The keys of the records that this checkpoint, as it is now, has already made."""
        earlier = self._earlier()
        if earlier is None or self.provenance().digest != earlier.provenance.digest:
            return self._sound_keys()
        return self.folder.finished_keys(earlier)

    def _uncorrected(self) -> Binding | None:
        """Its binding, if that is to records from before a correction."""
        earlier = self._earlier()
        if earlier is None or not self.folder.records(earlier).exists():
            return None
        return earlier if self.provenance().corrects(earlier.provenance) else None

    def _sound_keys(self) -> set[str]:
        """Of its records from before a correction, those that the fault could not touch."""
        if self.checkpoint.served or (earlier := self._uncorrected()) is None:
            return set()
        local, requests = self._local(self.checkpoint), self.preparation.requests(self.checkpoint)
        assert local.correction is not None
        limit, context = local.correction.sound_up_to, self.preparation.renderer(self.checkpoint).context
        return {r.key for r in requests if reach(r, context) <= limit} & self.folder.finished_keys(earlier)

    def has_other_weights(self) -> bool:
        """Whether its folder's weights were replaced. Those that were only removed keep their records."""
        checkpoint, earlier = self.checkpoint, self._earlier()
        is_in_a_folder = any(
            Path(each or "").is_absolute() for each in (checkpoint.model, checkpoint.adapter)
        )
        if earlier is None or not is_in_a_folder:
            return False
        try:
            sources = locate(checkpoint, self.preparation.sources).weights
            if not all(each.commit or each.has_weights() for each in sources):
                return False
            now, then = self.provenance(), earlier.provenance
        except (UserError, OSError):
            return False
        return (now.weights, now.adapter_weights) != (then.weights, then.adapter_weights)

    def set_aside_outdated(self) -> None:
        """Unlinks stale records now, so that a report cannot use them before this checkpoint has run."""
        earlier = self._earlier()
        if earlier is None or not self.folder.records(earlier).exists():
            return
        if (now := self.provenance()).digest == earlier.provenance.digest:
            return
        if now.corrects(earlier.provenance):
            sound = self._sound_keys()
            # Even if there is none, since "auto" keeps the back end and dtype only of a folder that exists.
            copy_records(self.folder.records(earlier), self.folder.records_of(now), sound)
            notice(
                f"{self.checkpoint.name}: its records are from before a correction to prefladder "
                f"({now.correction}). {len(sound):,} still count, and the rest are made again."
            )
        else:
            notice(
                f"{self.checkpoint.name}: its weights, back end or precision differ from its earlier "
                "records', so it starts afresh. Those records stay on disk, and are never mixed with these."
            )
        self.folder.discard_annotations()
        unbound = earlier.model_copy(update={"provenance": now, "inputs": ""})
        self.folder.save_binding(self.checkpoint.name, unbound)

    def run(self, shard: Shard, later: Sequence[Checkpoint], sign: Path) -> None:
        """Makes the shard's missing records. `sign` is the shard's heartbeat file."""
        requests, runnable = self.preparation.requests(self.checkpoint), self.runnable()
        # From before the weights are identified until each shard is written.
        (check_unchanged := partial(self._check_unchanged, runnable))()
        binding = self._bind(requests)
        finished = self.folder.finished_keys(binding)
        renderer = self.preparation.renderer(self.checkpoint)
        mine = shard.of(in_prefix_order(requests), renderer.context)
        if missing := [request for request in mine if request.key not in finished]:
            if isinstance(runnable, LocalCheckpoint) and any(each.commit for each in runnable.files.weights):
                # The Hub's weights can be told from the others only once they are here.
                runnable.fetch()
                self._check_comparable()
            renew = partial(activity.renew, sign)
            with RecordWriter(self.folder.records(binding), renew, check_unchanged) as writer:
                answers = FirstAnswers(
                    self.checkpoint.name, self.preparation.design.study, missing, writer.add
                )
                if isinstance(runnable, ServedCheckpoint):
                    # Its calls are shuffled, so every wording has early answers.
                    runnable.record(missing, renderer, answers.keep)
                else:
                    first = answers.to_ask_first()
                    marked = [Urgent.of(each) if each.key in first else each for each in missing]
                    runnable.record(marked, renderer, answers.keep, [*self._still_there(later)])

    def _check_unchanged(self, runnable: LocalCheckpoint | ServedCheckpoint) -> None:
        stamps = runnable.stamps() if isinstance(runnable, LocalCheckpoint) else {}
        for path, stamp in stamps.items():
            if self.preparation.stamps.setdefault(path, stamp) != stamp:
                raise UserError(
                    f"{path} was written to while it was in use, so the scores since then are not kept. "
                    "Run the command again once it is saved, or save each step in a folder of its own."
                )

    def _still_there(self, checkpoints: Sequence[Checkpoint]) -> Iterator[LocalCheckpoint]:
        """The local ones. One that a trainer has deleted meanwhile fails in its own turn."""
        for each in (each for each in checkpoints if not each.served):
            with suppress(UserError, OSError):
                yield self._local(each)

    def _local(self, checkpoint: Checkpoint) -> LocalCheckpoint:
        binding = self.folder.binding(self.preparation.design.ladder, checkpoint)
        earlier = binding.provenance if binding and self.folder.records(binding).exists() else None
        local = partial(LocalCheckpoint, checkpoint, self.preparation.sources, self.settings, slot=self.slot)
        if earlier is None and self.reuse:
            earlier = self.reuse.made_from(local().provenance())
        return local(earlier)

    def _bind(self, requests: list[Request]) -> Binding:
        checkpoint, renderer = self.checkpoint, self.preparation.renderer(self.checkpoint)
        provenance = self.provenance()
        table = request_table(
            (r.trial_id, r.format, r.key, number(r.prompt.text), r.rendered.thinking) for r in requests
        )
        if isinstance(renderer, TokenRenderer):
            if renderer.template:
                ladder, sources = self.preparation.design.ladder, self.preparation.sources
                keep_template(ladder, checkpoint, renderer.template, sources)
            template = renderer.template.digest[:12] if renderer.template else None
            rule = {"template_hash": template, "adds_bos": bool(renderer.vocabulary.added_bos)}
            provenance = provenance.model_copy(
                update=rule | {"tokenizer_hash": tokenizer_hash(renderer.encoder)}
            )
        asked = [table["trial"].to_numpy().tobytes(), "".join(table["key"] + table["format"])]
        if provenance.reasons:
            # The prompts cannot show it, and may be the very same for a model that does not reason.
            table, asked = table.assign(thinking="trace"), [*asked, "trace"]
        binding = Binding(
            definition=definition(self.preparation.design.ladder, checkpoint),
            inputs=self.preparation.inputs(checkpoint),
            requests=digest(*asked),
            provenance=provenance,
        )
        if binding != self._earlier() or self.folder.requests(binding) is None:
            self.folder.save_requests(binding, table)
            self.folder.save_binding(checkpoint.name, binding)
        return binding

    def _earlier(self) -> Binding | None:
        return self.folder.binding(self.preparation.design.ladder, self.checkpoint)
