"""Choosing one of OpenRouter's providers for a model, which would otherwise vary from call to call."""

import asyncio
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from prefladder.config.ladders import Price
from prefladder.errors import UserError, abridge, suggest
from prefladder.models.backends.served.http import CallError, Connection, with_retries
from prefladder.models.backends.served.model import Body, Route, Server

_LOOKUP_SECONDS = 20
_LOOKUP_ATTEMPTS = 3
# Best first. A maker's own endpoint does not state its precision.
_PRECISIONS = ("fp32", "bf16", "fp16", None, "fp8", "int8")
# The last part of a tag. Flex is the cheapest, but queues calls and refuses them when it is busy.
_SERVICE_TIERS = ("flex", "priority", "fast")


class Unreachable(UserError):
    """The fault is the service's or the network's, so asking about another model would fail too."""


class _Pricing(BaseModel):
    # Dollars per token, or negative where the price varies.
    prompt: float
    completion: float


class _Endpoint(BaseModel):
    tag: str
    quantization: str | None = None
    supported_parameters: tuple[str, ...]
    context_length: int | None = None
    max_completion_tokens: int | None = None
    pricing: _Pricing | None = None
    status: int | None = None

    def route(self) -> Route:
        price = None
        if self.pricing and min(self.pricing.prompt, self.pricing.completion) >= 0:
            price = Price(prompt=1e6 * self.pricing.prompt, completion=1e6 * self.pricing.completion)
        return Route(
            provider=self.tag,
            quantization=None if self.quantization == "unknown" else self.quantization,
            parameters=self.supported_parameters,
            context=self.context_length,
            longest_reply=self.max_completion_tokens,
            price=price,
            status=self.status or 0,
        )


def list_routes(server: Server, model: str) -> list[Route]:
    async def look_up() -> Body:
        async with aclosing(Connection(server, _LOOKUP_SECONDS)) as connection:

            async def attempt() -> Body:
                return await connection.send(f"/models/{quote(model, safe='/:')}/endpoints")

            return await with_retries(attempt, _LOOKUP_ATTEMPTS)

    try:
        with ThreadPoolExecutor(1) as thread:
            content = thread.submit(asyncio.run, look_up()).result()
        return [_Endpoint.model_validate(each).route() for each in content["data"]["endpoints"]]
    except CallError as error:
        if error.reach == "call":
            raise UserError(f"OpenRouter's providers for '{model}' cannot be listed: {error}.") from None
        raise Unreachable(f"OpenRouter's providers cannot be listed: {error}.") from None
    except (ValidationError, KeyError, TypeError):
        raise UserError(f"OpenRouter's list of providers for '{model}' is in an unknown form.") from None


def choose_route(routes: list[Route], provider: str | None, needed: Collection[str]) -> Route:
    """Of those that accept the `needed` parameters: by health, then tier, precision and price."""
    tags = [route.provider or "" for route in routes]
    if not routes:
        raise UserError("no provider on OpenRouter serves this model. Check its id.")
    if provider:
        # A tag is a provider's name, perhaps with a variant: deepinfra, or deepinfra/fp8.
        exact = [route for route in routes if route.provider == provider.lower()]
        routes = exact or [r for r in routes if (r.provider or "").startswith(f"{provider.lower()}/")]
        if not routes:
            raise UserError(f"provider: '{provider}' does not serve this model. {suggest(provider, tags)}")
    best = min(routes, key=lambda route: (len(set(needed) - set(route.parameters)), *_rank(route)))
    require(best, needed)
    return best


def require(route: Route, needed: Collection[str]) -> None:
    if lacking := sorted(set(needed) - set(route.parameters)):
        fix = "use 'readout: sample'" if "top_logprobs" in lacking else "do without that setting"
        raise UserError(
            f"its provider, {route.provider}, does not accept {abridge(lacking)}. "
            f"Name a 'provider' that does, if there is one, or {fix}."
        )


def _rank(route: Route) -> tuple[int, bool, int, float, str]:
    tag = route.provider or ""
    precision = (*_PRECISIONS, route.quantization).index(route.quantization)
    price = route.price.of(1, 1) if route.price else float("inf")
    return max(-route.status, 0), tag.rpartition("/")[2] in _SERVICE_TIERS, precision, price, tag
