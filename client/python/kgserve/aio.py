"""The same client for asyncio."""

import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal, Self, TypeVar, Unpack, overload

import grpc

from kgserve import _calls, _connection
from kgserve._calls import Call, Kind, Pace, PredictOptions, Query, Search, Triple
from kgserve._connection import ConnectionOptions
from kgserve._results import Entry, Error, Fact, Model, Neighbour, Prediction, Reason, Verdict
from kgserve.client import translated

T = TypeVar("T")


class AsyncClient:
    """As Client. Bulk calls and `discover` give asynchronous iterators."""

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        model: str = "",
        timeout: float = 60,
        **options: Unpack[ConnectionOptions],
    ) -> None:
        self._channel = _connection.open_channel(grpc.aio, address, options)
        self._metadata = _connection.metadata(address, options)
        self._model = model
        self._terms = {"timeout": timeout, "metadata": self._metadata}

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> list[Prediction]:
        return await self._send(_calls.predict(self._model, (head, relation, tail), options))

    @overload
    def predict_many(
        self, queries: Iterable[Query], **options: Unpack[PredictOptions]
    ) -> AsyncIterator[list[Prediction]]: ...
    @overload
    def predict_many(
        self, queries: Iterable[Query], *, strict: bool, **options: Unpack[PredictOptions]
    ) -> AsyncIterator[list[Prediction] | Error]: ...
    def predict_many(
        self, queries: Iterable[Query], *, strict: bool = True, **options: Unpack[PredictOptions]
    ) -> AsyncIterator[Any]:
        pace = Pace()
        return self._send_all(
            _calls.predict_many(self._model, queries, options, strict, pace), pace
        )

    async def score(self, head: str, relation: str, tail: str) -> Verdict:
        (verdict,) = [one async for one in self.score_many([(head, relation, tail)])]
        return verdict

    @overload
    def score_many(self, triples: Iterable[Triple]) -> AsyncIterator[Verdict]: ...
    @overload
    def score_many(
        self, triples: Iterable[Triple], *, strict: bool
    ) -> AsyncIterator[Verdict | Error]: ...
    def score_many(self, triples: Iterable[Triple], *, strict: bool = True) -> AsyncIterator[Any]:
        pace = Pace()
        return self._send_all(_calls.score_many(self._model, triples, strict, pace), pace)

    async def discover(
        self,
        relations: Sequence[str] | None = None,
        *,
        limit: int = 0,
        min_confidence: float = 0,
        exclude_linked: bool = False,
        search: Search = "auto",
        explain: int = 0,
        timeout: float | None = 3600,
    ) -> AsyncIterator[Fact]:
        call = _calls.discover(
            self._model, relations, limit, min_confidence, exclude_linked, search, explain
        )
        stream = call.bind(self._channel.unary_stream)(
            call.request, timeout=timeout, metadata=self._metadata
        )
        try:
            with translated():
                async for response in stream:
                    for fact in call.read(response):
                        yield fact
        finally:
            stream.cancel()

    async def explain(self, head: str, relation: str, tail: str, *, limit: int = 3) -> list[Reason]:
        return await self._send(_calls.explain(self._model, (head, relation, tail), limit))

    async def similar(self, entity: str, *, k: int = 10, type: str = "") -> list[Neighbour]:
        return await self._send(_calls.similar(self._model, entity, k, type))

    async def embeddings(
        self, labels: Iterable[str], *, kind: Literal["entity", "relation"] = "entity"
    ) -> list[list[float]]:
        pace = Pace()
        return [
            row
            async for row in self._send_all(
                _calls.embeddings(self._model, labels, kind, pace), pace
            )
        ]

    async def lookup(
        self, prefix: str = "", *, kind: Kind = "entity", limit: int = 10
    ) -> list[Entry]:
        return await self._send(_calls.lookup(self._model, prefix, kind, limit))

    async def models(self) -> list[Model]:
        return await self._send(_calls.models())

    async def _send(self, call: Call[T]) -> T:
        with translated():
            return call.read(
                await call.bind(self._channel.unary_unary)(call.request, **self._terms)
            )

    async def _send_all(self, calls: Iterator[Call[Iterator[T]]], pace: Pace) -> AsyncIterator[T]:
        flying: deque[tuple[Call[Iterator[T]], Any]] = deque()
        try:
            while True:
                for call in islice(calls, _calls.IN_FLIGHT - len(flying)):
                    send = call.bind(self._channel.unary_unary)
                    flying.append((call, send(call.request, **self._terms)))
                if not flying:
                    return
                start = time.monotonic()
                with translated():
                    response = await flying[0][1]
                pace.took(time.monotonic() - start)
                for result in flying.popleft()[0].read(response):
                    yield result
        finally:
            for _, future in flying:
                future.cancel()
