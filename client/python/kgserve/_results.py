"""What calls return. Each is a named tuple, so a list of them is the rows of a DataFrame."""

from typing import NamedTuple

import grpc


class Error(Exception):
    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class NotFoundError(Error, LookupError):
    """An unknown model or label."""


def error_of(code: grpc.StatusCode, message: str | None) -> Error:
    return (NotFoundError if code == grpc.StatusCode.NOT_FOUND else Error)(code, message or "")


class Link(NamedTuple):
    """A known fact between the pair. If `reversed`, it runs from the tail to the head."""

    relation: str
    reversed: bool


class Step(NamedTuple):
    """A known fact on a path. If `reversed`, the path goes from its tail to its head."""

    head: str
    relation: str
    tail: str
    head_name: str
    relation_name: str
    tail_name: str
    reversed: bool


class Reason(NamedTuple):
    """A path from a triple's head to its tail. Its rule was right `support` times in `tested`."""

    steps: tuple[Step, ...]
    confidence: float
    support: int
    tested: int


class Prediction(NamedTuple):
    head: str
    relation: str
    tail: str
    name: str  # Of the part that was asked for.
    rank: int
    score: float
    confidence: float | None
    known: bool
    links: tuple[Link, ...]
    exact: bool
    model_version: str
    reranked: bool
    reasons: tuple[Reason, ...]


class Verdict(NamedTuple):
    head: str
    relation: str
    tail: str
    score: float
    plausibility: float | None
    plausible: bool | None
    known: bool
    model_version: str


class Fact(NamedTuple):
    head: str
    relation: str
    tail: str
    head_name: str
    relation_name: str
    tail_name: str
    score: float
    confidence: float | None
    links: tuple[Link, ...]
    reasons: tuple[Reason, ...]


class Neighbour(NamedTuple):
    label: str
    name: str
    score: float


class Entry(NamedTuple):
    label: str
    name: str
    types: tuple[str, ...]
    size: int


class Model(NamedTuple):
    name: str
    version: str
    model: str
    dim: int
    entities: int
    relations: int
    triples: int
    calibrated: bool
    index_recall: float | None
    reload_failure: str | None  # Why its file, or a folder, cannot be served as it now is.
