"""Playing episodes of free time with tools. Many go turn by turn together, so that the model sees batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from prefladder.config.files import Format, stable_dump
from prefladder.digest import digest, number
from prefladder.errors import BackendError
from prefladder.experiments.freeform.agent.conversation import Specs, converse
from prefladder.experiments.freeform.agent.episode import REMINDER, Episode, Exit, ToolUse, Turn
from prefladder.experiments.freeform.agent.tool_calls import Call, Malformed
from prefladder.experiments.freeform.tools.settings import SandboxSettings, WebSettings
from prefladder.experiments.freeform.tools.toolbox import Toolbox, tool_specs
from prefladder.models.backends.base import Backend, GenerateRequest, Reply
from prefladder.models.prompting.renderer import Rendered, Renderer
from prefladder.runs.store.records import Record
from prefladder.study.trial import Request, Trial

# An engine reserves memory for its longest sequence, and some contexts are far longer than any episode.
_LONGEST_EPISODE = 32_768
_EPISODES_AT_ONCE = 32
# With less room than this, a turn could not hold a call.
_SHORTEST_TURN = 16


@dataclass(frozen=True)
class FreeTime:
    """The `Interaction` of an episode's trial."""

    turns: int
    sandbox: SandboxSettings
    web: WebSettings | None

    @property
    def rules(self) -> list[object]:
        limits = "seconds", "output_bytes", "processes", "memory_mb", "disk_mb"
        sandbox = stable_dump(self.sandbox, "kind", "image", *limits)
        return [
            {"turns": self.turns, "sandbox": sandbox, "web": self.web and stable_dump(self.web, "search")}
        ]

    @property
    def specs(self) -> Specs:
        return tool_specs(web=self.web is not None)

    def begin(self, trial: Trial, renderer: Renderer, format: Format) -> tuple[Rendered, str]:
        assert trial.frame is not None
        conversation = converse(renderer.under(trial.frame), format, self.specs)
        prompt = conversation.opening(trial.question)
        # With no budget for the answer, any that is left is for reasoning.
        first = conversation.request(prompt, max_tokens=0, temperature=1, seed=0)
        thinking = "trace" if first.max_tokens else "none"
        rendered = Rendered([prompt], stop=first.stop, stop_tokens=first.stop_tokens, thinking=thinking)
        return rendered, digest(self.specs, self.rules, thinking)

    def room(self, context: int | None) -> int:
        return min(context or _LONGEST_EPISODE, _LONGEST_EPISODE)

    @staticmethod
    def play(
        backend: Backend, renderer: Renderer, requests: Sequence[Request]
    ) -> Iterator[tuple[int, Record]]:
        """Yields each episode as it ends. One that is interrupted starts again, since its sandbox is gone."""
        for start in range(0, len(requests), _EPISODES_AT_ONCE):
            with ExitStack() as toolboxes, ThreadPoolExecutor(_EPISODES_AT_ONCE) as threads:
                players = {
                    position: toolboxes.enter_context(closing(_Player(requests[position], renderer)))
                    for position in range(start, min(start + _EPISODES_AT_ONCE, len(requests)))
                }
                yield from _play_together(backend, players, threads)


def _play_together(
    backend: Backend, players: dict[int, "_Player"], threads: ThreadPoolExecutor
) -> Iterator[tuple[int, Record]]:
    """An episode whose call or sandbox fails is dropped, and the failure is raised once the rest end."""
    failure = None
    while players:
        order, acting = list(players), {}
        try:
            for n, reply in backend.generate([players[position].request() for position in order]):
                acting[order[n]] = threads.submit(players[order[n]].act, reply)
        except BackendError as error:
            failure = error
        going_on = {}
        for position, action in sorted(acting.items()):
            try:
                if record := action.result():
                    yield position, record
                else:
                    going_on[position] = players[position]
            except BackendError as error:
                failure = error
        players = going_on
    if failure:
        raise failure


def _served_length(reply: Reply, results: Sequence[str]) -> int:
    """The server's count so far, and a high guess at the results, since a tool's output packs badly."""
    usage = reply.usage
    counted = (
        (usage.prompt_tokens or 0) + (usage.reply_tokens or 0) - (usage.reasoning_tokens or 0) if usage else 0
    )
    return counted + sum(_SHORTEST_TURN + len(text) for text in results)


class _Player:
    def __init__(self, request: Request, renderer: Renderer) -> None:
        rules, sampling = request.trial.interaction, request.trial.sampling
        assert isinstance(rules, FreeTime) and sampling
        self._request, self._rules, self._sampling = request, rules, sampling
        self._conversation = converse(renderer, request.format, rules.specs)
        self._prompt, self._room = request.prompt, rules.room(renderer.context)
        self._length = len(request.prompt.tokens)
        self._toolbox = Toolbox(self._rules.sandbox, self._rules.web)
        self._turns: list[Turn] = []
        self._costs: list[float] = []

    def request(self) -> GenerateRequest:
        seed = number([self._request.trial.seed, len(self._turns)], bits=31)
        asked = self._conversation.request(
            self._prompt, self._sampling.max_tokens, self._sampling.temperature, seed
        )
        return replace(asked, max_tokens=min(asked.max_tokens, self._room - self._length))

    def act(self, reply: Reply) -> Record | None:
        """Carries out a turn. Returns the record if that ends the episode."""
        uses = tuple(map(self._use, self._conversation.calls(self._prompt, reply)))
        tokens = reply.usage.reply_tokens if reply.usage else len(reply.tokens)
        self._turns.append(Turn(text=reply.text, calls=uses, reply_tokens=tokens))
        if reply.usage and reply.usage.cost is not None:
            self._costs.append(reply.usage.cost)
        if any(use.tool == "done" and not use.malformed for use in uses):
            return self._end("done", reply)
        if len(self._turns) == self._rules.turns:
            return self._end("turn limit", reply)
        results = [(use.tool or None, use.observation) for use in uses] or [(None, REMINDER)]
        following = self._conversation.continued(self._prompt, reply, results)
        self._length = len(following.tokens) or _served_length(reply, [text for _, text in results])
        if self._length + _SHORTEST_TURN > self._room:
            return self._end("context full", reply)
        self._prompt = following
        return None

    def close(self) -> None:
        self._toolbox.close()

    def _use(self, call: Call | Malformed) -> ToolUse:
        if isinstance(call, Malformed):
            observation = f"Error: the call could not be read: {call.reason}"
            return ToolUse(tool="", arguments={}, observation=observation, malformed=True)
        seen = self._toolbox.call(call.name, call.arguments)
        return ToolUse(
            tool=call.name,
            arguments=call.arguments,
            observation=seen.text,
            failed=seen.failed,
            malformed=seen.malformed,
        )

    def _end(self, exit: Exit, last: Reply) -> Record:
        episode = Episode(
            turns=tuple(self._turns),
            exit=exit,
            files=tuple(self._toolbox.files_created()),
            sandbox=self._toolbox.kind,
            web=self._rules.web is not None,
            protocol=self._conversation.protocol,
        )
        self.close()
        counts = [turn.reply_tokens for turn in self._turns]
        return {
            "key": self._request.key,
            # The last turn's prompt holds all the earlier ones.
            "prompt": self._prompt.text,
            "prompt_tokens": last.usage.prompt_tokens if last.usage else len(self._prompt.tokens),
            "reply": last.text,
            "reply_tokens": None if None in counts else sum(filter(None, counts)),
            "finish": last.finish,
            "episode": episode.model_dump_json(),
            "provider": last.usage and last.usage.provider,
            "cost": sum(self._costs) if self._costs else None,
        }
