"""The blocking client. The proto file says what each call and option means."""

import contextlib
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal, Self, TypeVar, Unpack, overload

import grpc

from kgserve import _calls, _connection
from kgserve._calls import Call, Kind, Pace, PredictOptions, Query, Search, Triple
from kgserve._connection import ConnectionOptions
from kgserve._results import (
    Entry,
    Error,
    Fact,
    Model,
    Neighbour,
    Prediction,
    Reason,
    Verdict,
    error_of,
)

T = TypeVar("T")


@contextlib.contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise error_of(error.code(), error.details()) from None


class Client:
    """Thread-safe. Each call has `timeout` seconds, in which it may be tried several times.

    Calls go in turn to each server that `address` resolves to.

    A bulk call takes any iterable or a DataFrame of three columns, and yields one result for each
    item, in order, in bounded memory. It raises at a bad item; with `strict=False` it yields the
    Error in that item's place.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        model: str = "",
        timeout: float = 60,
        **options: Unpack[ConnectionOptions],
    ) -> None:
        self._channel = _connection.open_channel(grpc, address, options)
        self._metadata = _connection.metadata(address, options)
        self._model = model
        self._terms = {"timeout": timeout, "metadata": self._metadata}

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> list[Prediction]:
        """The best answers for the part that is None."""
        return self._send(_calls.predict(self._model, (head, relation, tail), options))

    @overload
    def predict_many(
        self, queries: Iterable[Query], **options: Unpack[PredictOptions]
    ) -> Iterator[list[Prediction]]: ...
    @overload
    def predict_many(
        self, queries: Iterable[Query], *, strict: bool, **options: Unpack[PredictOptions]
    ) -> Iterator[list[Prediction] | Error]: ...
    def predict_many(
        self, queries: Iterable[Query], *, strict: bool = True, **options: Unpack[PredictOptions]
    ) -> Iterator[Any]:
        pace = Pace()
        return self._send_all(
            _calls.predict_many(self._model, queries, options, strict, pace), pace
        )

    def score(self, head: str, relation: str, tail: str) -> Verdict:
        (verdict,) = self.score_many([(head, relation, tail)])
        return verdict

    @overload
    def score_many(self, triples: Iterable[Triple]) -> Iterator[Verdict]: ...
    @overload
    def score_many(
        self, triples: Iterable[Triple], *, strict: bool
    ) -> Iterator[Verdict | Error]: ...
    def score_many(self, triples: Iterable[Triple], *, strict: bool = True) -> Iterator[Any]:
        pace = Pace()
        return self._send_all(_calls.score_many(self._model, triples, strict, pace), pace)

    def discover(
        self,
        relations: Sequence[str] | None = None,
        *,
        limit: int = 0,
        min_confidence: float = 0,
        exclude_linked: bool = False,
        search: Search = "auto",
        explain: int = 0,
        timeout: float | None = 3600,
    ) -> Iterator[Fact]:
        """The most confident missing facts, best first. Leaving off cancels the call.

        A `limit` of 0 means 100, or all that reach `min_confidence` if that is set.
        """
        call = _calls.discover(
            self._model, relations, limit, min_confidence, exclude_linked, search, explain
        )
        stream = call.bind(self._channel.unary_stream)(
            call.request, timeout=timeout, metadata=self._metadata
        )
        try:
            with translated():
                for response in stream:
                    yield from call.read(response)
        finally:
            stream.cancel()

    def explain(self, head: str, relation: str, tail: str, *, limit: int = 3) -> list[Reason]:
        return self._send(_calls.explain(self._model, (head, relation, tail), limit))

    def similar(self, entity: str, *, k: int = 10, type: str = "") -> list[Neighbour]:
        return self._send(_calls.similar(self._model, entity, k, type))

    def embeddings(
        self, labels: Iterable[str], *, kind: Literal["entity", "relation"] = "entity"
    ) -> list[list[float]]:
        pace = Pace()
        return list(self._send_all(_calls.embeddings(self._model, labels, kind, pace), pace))

    def lookup(self, prefix: str = "", *, kind: Kind = "entity", limit: int = 10) -> list[Entry]:
        return self._send(_calls.lookup(self._model, prefix, kind, limit))

    def models(self) -> list[Model]:
        return self._send(_calls.models())

    def _send(self, call: Call[T]) -> T:
        with translated():
            return call.read(call.bind(self._channel.unary_unary)(call.request, **self._terms))

    def _send_all(self, calls: Iterator[Call[Iterator[T]]], pace: Pace) -> Iterator[T]:
        flying: deque[tuple[Call[Iterator[T]], Any]] = deque()
        try:
            while True:
                for call in islice(calls, _calls.IN_FLIGHT - len(flying)):
                    send = call.bind(self._channel.unary_unary)
                    flying.append((call, send.future(call.request, **self._terms)))
                if not flying:
                    return
                start = time.monotonic()
                with translated():
                    response = flying[0][1].result()
                pace.took(time.monotonic() - start)
                yield from flying.popleft()[0].read(response)
        finally:
            for _, future in flying:
                future.cancel()
