"""A checkpoint that a server holds."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from prefladder.atomic import write_text
from prefladder.config.files import stable_dump
from prefladder.config.ladders import Checkpoint
from prefladder.digest import digest
from prefladder.errors import BackendError, UserError
from prefladder.models.backends.base import Backend
from prefladder.models.backends.choice import library_versions
from prefladder.models.backends.served import backend as served
from prefladder.models.backends.served import openrouter
from prefladder.models.backends.served.model import TOP_LOGPROBS, Route, ServedModel, Server
from prefladder.models.backends.settings import RunSettings
from prefladder.models.prompting.renderer import Renderer
from prefladder.progress import notice, progress_bar
from prefladder.runs import corrections
from prefladder.runs.execution import execute
from prefladder.runs.store.records import Keep
from prefladder.runs.store.run import Provenance
from prefladder.study.trial import Request


class Routes:
    def __init__(self, locks: Path) -> None:
        self._locks = locks
        self._routes: dict[Path, Route] = {}
        self._unreachable: openrouter.Unreachable | None = None

    def of(self, checkpoint: Checkpoint, needed: Collection[str]) -> Route:
        """`needed` are the parameters by which a provider is chosen, if none has been yet."""
        if not checkpoint.on_openrouter:
            return Route()
        lock = self._lock(checkpoint)
        if lock not in self._routes and lock.exists():
            self._routes[lock] = Route.model_validate_json(lock.read_bytes())
        elif lock not in self._routes:
            self._routes[lock] = self._choose(checkpoint, needed)
        return self._routes[lock]

    def keep(self, checkpoint: Checkpoint, route: Route) -> None:
        if checkpoint.on_openrouter and not self._lock(checkpoint).exists():
            write_text(self._lock(checkpoint), route.model_dump_json(indent=1))

    def _choose(self, checkpoint: Checkpoint, needed: Collection[str]) -> Route:
        # Without a network, each model of a panel would otherwise wait out its own timeouts.
        if self._unreachable:
            raise self._unreachable
        try:
            routes = openrouter.list_routes(Server.of(checkpoint), checkpoint.openrouter or "")
        except openrouter.Unreachable as error:
            self._unreachable = error
            raise
        return openrouter.choose_route(routes, checkpoint.provider, needed)

    def _lock(self, checkpoint: Checkpoint) -> Path:
        """Holds the route once it is chosen, so that a resumed run keeps to the same provider."""
        reasoning = checkpoint.reasoning and stable_dump(
            checkpoint.reasoning, "effort", "max_tokens", "enabled"
        )
        asked = checkpoint.model_dump(include={"openrouter", "provider"}) | {"reasoning": reasoning}
        return self._locks / f"route-{digest(asked)}.json"


@dataclass(frozen=True)
class ServedCheckpoint:
    checkpoint: Checkpoint
    routes: Routes
    settings: RunSettings
    # The parameters that its provider must take.
    needed: Collection[str] = ()

    @property
    def model(self) -> ServedModel:
        return ServedModel(self.checkpoint, self.routes.of(self.checkpoint, self.needed))

    def check(self) -> None:
        Server.of(self.checkpoint)
        if self.model.reasons and "logprobs" in self.needed:
            raise UserError(
                "the logit readout reads a reply's first token, which a reasoning model spends on reasoning. "
                "Give it 'reasoning: {effort: none}', or use 'readout: sample'."
            )
        if self.checkpoint.on_openrouter:
            openrouter.require(self.model.route, self.needed)

    def provenance(self) -> Provenance:
        checkpoint, model = self.checkpoint, self.model
        reasoning = checkpoint.reasoning.model_dump(exclude_none=True) if checkpoint.reasoning else None
        base_url = None if checkpoint.on_openrouter else checkpoint.base_url
        return Provenance(
            model=checkpoint.openrouter or "",
            weights=digest([base_url, model.route.provider, reasoning, model.reasons]),
            backend="openrouter" if checkpoint.on_openrouter else "server",
            quantize=model.route.quantization,
            base_url=base_url,
            provider=model.route.provider,
            reasoning=reasoning,
            reasons=model.reasons,
            correction=None if checkpoint.on_openrouter else corrections.CHECKED_ANSWERS.name,
        )

    def record(self, missing: Sequence[Request], renderer: Renderer, keep: Keep) -> None:
        """Hands each record to `keep` as it finishes."""
        checkpoint, account = self.checkpoint, self.settings.account
        name, before = checkpoint.name, account.spent
        scored = [each for each in missing if each.trial.sampling is None]
        sampled = [each for each in missing if each.trial.sampling and not each.trial.interaction]
        played = [each for each in missing if each.trial.interaction]

        def work(backend: Backend) -> None:
            where = backend.describe() | {"versions": library_versions("served")}
            bounded, failure = 0, None
            with progress_bar(name, len(missing), len(missing)) as advance:
                # Apart, so that a failed call of one sort does not keep the others from running.
                for requests in (scored, sampled, played):
                    try:
                        for _, record in execute(backend, renderer, requests):
                            keep(record | where)
                            advance(1)
                            bounded += "log_odds_low" in record and "log_odds" not in record
                    except BackendError as error:
                        failure = error
            if account.spent > before:
                notice(f"{name}: spent ${account.spent - before:.4g}")
            if bounded:
                notice(
                    f"Warning: {name}: for {bounded:,} of {len(scored):,} scored prompts a label was "
                    f"outside the top {TOP_LOGPROBS}, so only bounds are stored. Leaving out the most "
                    "lopsided trials shrinks scores towards zero; 'readout: sample' does not."
                )
            if failure:
                raise failure

        notice(
            f"{name}: calling {checkpoint.openrouter} at {self.model.route.provider or checkpoint.base_url}"
        )
        self.call(work)

    def call(self, work: Callable[[Backend], None], longest: int = 0) -> None:
        """Works on another thread, where no signal can fall between a reply's arrival and its keeping."""
        checkpoint, model, settings = self.checkpoint, self.model, self.settings
        if reason := settings.account.closed:
            raise BackendError(f"not called, because {reason}.")
        self.routes.keep(checkpoint, model.route)
        limits = settings.account, settings.concurrency, settings.deadline
        with (
            closing(served.ServedBackend(Server.of(checkpoint), model, *limits)) as backend,
            ThreadPoolExecutor(1) as thread,
        ):
            try:
                thread.submit(work, backend).result()
            except Exception:
                raise
            except BaseException:
                backend.stop("interrupted")
                notice(f"Stopping. Waiting up to {served.GRACE_SECONDS:g} s for replies already paid for.")
                raise
