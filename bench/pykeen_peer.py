"""PyKEEN, as its documentation uses it."""

import time
from typing import Any

import torch
from pykeen.models import model_resolver
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from harness import median_seconds
from workspace import Graph


def factory_of(graph: Graph, triples: int | None = None) -> Any:
    """All of the graph's entities, and a random share of its training triples."""
    train = torch.from_numpy(graph.splits["train"])
    chosen = train[torch.randperm(len(train))[:triples]]
    return CoreTriplesFactory(chosen, len(graph.entities), len(graph.relations))


def predict_seconds(graph: Graph, name: str, dim: int) -> float:
    """`predict_t` plus `topk` for one query. The time does not depend on the weights."""
    model = model_resolver.make(
        name, triples_factory=factory_of(graph), embedding_dim=dim, random_seed=0
    )
    questions = torch.from_numpy(graph.splits["test"][:, None, :2])
    with torch.inference_mode():
        return median_seconds(lambda i: model.predict_t(questions[i % len(questions)]).topk(10))


def rotate_triples_per_second(graph: Graph, dim: int, negatives: int, batch_size: int) -> float:
    triples = 2048
    factory = factory_of(graph, triples)
    model = model_resolver.make(
        "rotate", triples_factory=factory, embedding_dim=dim, loss="nssa", random_seed=0
    )
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer="adam",
        negative_sampler_kwargs={"num_negs_per_pos": negatives},
        automatic_memory_optimization=False,
    )
    start = time.perf_counter()
    loop.train(factory, num_epochs=1, batch_size=batch_size, use_tqdm=False, pin_memory=False)
    return triples / (time.perf_counter() - start)
