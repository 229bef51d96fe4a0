"""Each call as a request and a reading of its response, for both clients to send."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Generic, Literal, TypedDict, TypeVar

import grpc
from google.protobuf.message import Message

from kgserve._results import (
    Entry,
    Error,
    Fact,
    Link,
    Model,
    Neighbour,
    Prediction,
    Reason,
    Step,
    Verdict,
    error_of,
)
from kgserve.v1 import link_prediction_pb2 as pb

T = TypeVar("T")
Triple = tuple[str, str, str]
Query = tuple[str | None, str | None, str | None]  # None is the part to predict.
Kind = Literal["entity", "relation", "type"]
Search = Literal["auto", "exact", "approximate"]

SERVICE = "kgserve.v1.LinkPrediction"
IN_FLIGHT = 3
# Well within the server's limits.
FIRST_BATCH = 64
MOST_IN_BATCH = 2048
MOST_ANSWERS = 50_000
MOST_BYTES = 16 << 20

CODES = {code.value[0]: code for code in grpc.StatusCode}


class PredictOptions(TypedDict, total=False):
    """The fields of PredictRequest."""

    k: int
    include_known: bool
    candidates: Sequence[str]
    type: str
    seen_only: bool
    exclude_linked: bool
    search: Search
    effort: float
    omit_confidence: bool
    rerank: bool
    explain: int
    facts: Iterable[Triple]


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    request: Message
    read: Callable[[Any], T]

    def bind(self, make: Callable[..., Any]) -> Any:
        """`make` is a channel's unary_unary or unary_stream."""
        response = getattr(pb, f"{self.method}Response")
        return make(
            f"/{SERVICE}/{self.method}", type(self.request).SerializeToString, response.FromString
        )


class Pace:
    """Batches grow while they are quick, so that none runs out of time on a large model."""

    def __init__(self) -> None:
        self.size = FIRST_BATCH

    def took(self, seconds: float) -> None:
        self.size = max(1, min(2 * self.size if seconds < 1 else self.size // 2, MOST_IN_BATCH))

    def split(self, items: Iterable[T], most: int) -> Iterator[list[T]]:
        rest = iter(items)
        while batch := list(islice(rest, max(1, min(self.size, most)))):
            yield batch


def _labels(labels: Iterable[str]) -> Iterable[str]:
    if isinstance(labels, str):
        raise TypeError(f"want a list of labels, not the one string {labels!r}")
    return labels


def _some(what: str, labels: Iterable[str]) -> list[str]:
    if some := list(_labels(labels)):
        return some
    raise ValueError(f"{what} is empty, which the server would take to mean all")


_ROLE_OF = {
    "subject": "head",
    "source": "head",
    "predicate": "relation",
    "object": "tail",
    "target": "tail",
}


def _rows(items: Iterable[T]) -> Iterable[T]:
    """A DataFrame's columns are taken by name if they are named for the three roles."""
    if not hasattr(items, "itertuples"):
        return items
    frame: Any = items
    roles = ["head", "relation", "tail"]
    names = [str(name).lower() for name in frame.columns]
    if not set(roles) <= set(names):
        names = [_ROLE_OF.get(name, name) for name in names]
    if all(names.count(role) == 1 for role in roles):
        frame = frame.iloc[:, [names.index(role) for role in roles]]
    elif len(names) != len(roles) or any(
        n in roles and n != r for n, r in zip(names, roles, strict=True)
    ):
        raise ValueError(f"want the columns head, relation and tail, not {list(frame.columns)}")
    rows: Iterable[T] = (
        frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    )
    return rows


def _add(items: Any, labels: Query) -> Any:
    head, relation, tail = labels
    try:
        return items.add(head=head, relation=relation, tail=tail)
    except TypeError:
        raise TypeError(f"labels are text, unlike {labels!r}; read files with dtype=str") from None


def _links(links: Iterable[pb.Link]) -> tuple[Link, ...]:
    return tuple(Link(link.relation, link.reversed) for link in links)


def _parts(triple: pb.Triple) -> Triple:
    return triple.head, triple.relation, triple.tail


def _reasons(reasons: Iterable[pb.Reason]) -> tuple[Reason, ...]:
    return tuple(
        Reason(
            tuple(Step(*_parts(s.fact), *_parts(s.names), s.reversed) for s in reason.steps),
            reason.confidence,
            reason.support,
            reason.tested,
        )
        for reason in reasons
    )


def _failure(error: pb.Error, strict: bool) -> Error:
    failure = error_of(CODES[error.code], error.message)
    if strict:
        raise failure
    return failure


def _template(model: str, options: PredictOptions) -> pb.PredictRequest:
    fields: dict[str, Any] = {
        **options,
        "search": f"SEARCH_{options.get('search', 'auto').upper()}",
    }
    if "candidates" in options:
        fields["candidates"] = _some("candidates", options["candidates"])
    facts = fields.pop("facts", ())
    request = pb.PredictRequest(model=model, **fields)
    for fact in _rows(facts):
        _add(request.facts, fact)
    return request


def _predictions(query: Query, response: pb.PredictResponse) -> list[Prediction]:
    head, relation, tail = query
    exact, version, reranked = response.exact, response.model_version, response.reranked
    row = partial(tuple.__new__, Prediction)  # This loop is most of a bulk call's time.
    return [
        row(
            (
                head or answer.label,
                relation or answer.label,
                tail or answer.label,
                answer.name,
                rank,
                answer.score,
                answer.confidence or (0.0 if answer.HasField("confidence") else None),
                answer.known,
                _links(answer.links) if answer.links else (),
                exact,
                version,
                reranked,
                _reasons(answer.reasons) if answer.reasons else (),
            )
        )
        for rank, answer in enumerate(response.predictions, 1)
    ]


def predict(model: str, query: Query, options: PredictOptions) -> Call[list[Prediction]]:
    request = _template(model, options)
    request.MergeFrom(pb.PredictRequest(head=query[0], relation=query[1], tail=query[2]))
    return Call("Predict", request, partial(_predictions, query))


def predict_many(
    model: str, queries: Iterable[Query], options: PredictOptions, strict: bool, pace: Pace
) -> Iterator[Call[Iterator[Any]]]:
    template = _template(model, options)
    shared = template.SerializeToString()

    def read(batch: list[Query], response: pb.BatchPredictResponse) -> Iterator[Any]:
        for query, result in zip(batch, response.results, strict=True):
            failed = result.HasField("error")
            yield _failure(result.error, strict) if failed else _predictions(query, result.response)

    answers = max(10, template.k) * (1 + max(0, template.explain))
    most = min(MOST_ANSWERS // answers, MOST_BYTES // (len(shared) + 1))
    for batch in pace.split(_rows(queries), most):
        request = pb.BatchPredictRequest()
        for query in batch:
            _add(request.requests, query).MergeFromString(shared)
        yield Call("BatchPredict", request, partial(read, batch))


def score_many(
    model: str, triples: Iterable[Triple], strict: bool, pace: Pace
) -> Iterator[Call[Iterator[Any]]]:
    def read(batch: list[Triple], response: pb.ScoreResponse) -> Iterator[Any]:
        version = response.model_version
        for triple, result in zip(batch, response.results, strict=True):
            if result.HasField("error"):
                yield _failure(result.error, strict)
            elif result.HasField("plausibility"):
                yield Verdict(
                    *triple,
                    result.score,
                    result.plausibility,
                    result.plausible,
                    result.known,
                    version,
                )
            else:
                yield Verdict(*triple, result.score, None, None, result.known, version)

    for batch in pace.split(_rows(triples), MOST_IN_BATCH):
        request = pb.ScoreRequest(model=model)
        for triple in batch:
            _add(request.triples, triple)
        yield Call("Score", request, partial(read, batch))


def embeddings(
    model: str, labels: Iterable[str], kind: Kind, pace: Pace
) -> Iterator[Call[Iterator[list[float]]]]:
    versions = set()

    def read(response: pb.GetEmbeddingsResponse) -> Iterator[list[float]]:
        versions.add(response.model_version)
        if len(versions) > 1:
            reason = "the model changed meanwhile, and vectors of two versions do not compare"
            raise Error(grpc.StatusCode.ABORTED, reason)
        return (list(embedding.values) for embedding in response.embeddings)

    # A relation's row may hold a million values.
    for batch in pace.split(_labels(labels), 256 if kind == "entity" else 16):
        request = pb.GetEmbeddingsRequest(model=model, labels=batch, kind=f"KIND_{kind.upper()}")
        yield Call("GetEmbeddings", request, read)


def discover(
    model: str,
    relations: Sequence[str] | None,
    limit: int,
    min_confidence: float,
    exclude_linked: bool,
    search: Search,
    explain: int,
) -> Call[list[Fact]]:
    def read(response: pb.DiscoverResponse) -> list[Fact]:
        return [
            Fact(
                *_parts(fact.triple),
                *_parts(fact.names),
                fact.score,
                fact.confidence if fact.HasField("confidence") else None,
                _links(fact.links),
                _reasons(fact.reasons),
            )
            for fact in response.facts
        ]

    request = pb.DiscoverRequest(
        model=model,
        relations=None if relations is None else _some("relations", relations),
        limit=limit,
        min_confidence=min_confidence,
        exclude_linked=exclude_linked,
        search=f"SEARCH_{search.upper()}",
        explain=explain,
    )
    return Call("Discover", request, read)


def explain(model: str, triple: Triple, limit: int) -> Call[list[Reason]]:
    head, relation, tail = triple
    asked = pb.Triple(head=head, relation=relation, tail=tail)
    request = pb.ExplainRequest(model=model, triple=asked, limit=limit)
    return Call("Explain", request, lambda response: list(_reasons(response.reasons)))


def similar(model: str, entity: str, k: int, type: str) -> Call[list[Neighbour]]:
    request = pb.SimilarRequest(model=model, entity=entity, k=k, type=type)
    return Call(
        "Similar", request, lambda r: [Neighbour(n.label, n.name, n.score) for n in r.neighbours]
    )


def lookup(model: str, prefix: str, kind: Kind, limit: int) -> Call[list[Entry]]:
    request = pb.LookupRequest(model=model, prefix=prefix, kind=f"KIND_{kind.upper()}", limit=limit)
    return Call(
        "Lookup",
        request,
        lambda r: [Entry(e.label, e.name, tuple(e.types), e.size) for e in r.entries],
    )


def models() -> Call[list[Model]]:
    def read(response: pb.ListModelsResponse) -> list[Model]:
        return [
            Model(
                m.name,
                m.version,
                m.model,
                m.dim,
                m.entities,
                m.relations,
                m.triples,
                m.calibrated,
                m.index.target_recall if m.HasField("index") else None,
                next((f.message for f in response.failures if f.model in (m.name, "")), None),
            )
            for m in response.models
        ]

    return Call("ListModels", pb.ListModelsRequest(), read)
