"""The client of kgserve.

>>> with kgserve.Client("127.0.0.1:50051") as client:
...     answers = client.predict("Uruguay", "language", None)
>>> pandas.DataFrame(answers)
"""

from kgserve._calls import PredictOptions, Query, Triple
from kgserve._connection import ConnectionOptions
from kgserve._results import (
    Entry,
    Error,
    Fact,
    Link,
    Model,
    Neighbour,
    NotFoundError,
    Prediction,
    Reason,
    Step,
    Verdict,
)
from kgserve.aio import AsyncClient
from kgserve.client import Client

__all__ = [
    "AsyncClient",
    "Client",
    "ConnectionOptions",
    "Entry",
    "Error",
    "Fact",
    "Link",
    "Model",
    "Neighbour",
    "NotFoundError",
    "PredictOptions",
    "Prediction",
    "Query",
    "Reason",
    "Step",
    "Triple",
    "Verdict",
]
