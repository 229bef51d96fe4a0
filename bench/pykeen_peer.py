"""PyKEEN, as its documentation uses it."""

import time
from typing import Any

import torch
from pykeen.models import model_resolver
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from harness import median_seconds
from workspace import Graph


def factory_of(graph: Graph, triples: int | None = None) -> Any:
    """All of the graph's entities, and a random share of its training triples."""
    train = torch.from_numpy(graph.splits["train"])
    chosen = train[torch.randperm(len(train))[:triples]]
    return CoreTriplesFactory(chosen, len(graph.entities), len(graph.relations))


def make_model(factory: Any, name: str, **kwargs: object) -> Any:
    return model_resolver.make(name, triples_factory=factory, random_seed=0, **kwargs)


def predict_seconds(graph: Graph, model: Any, batch: int) -> float:
    """`predict_t` plus `topk`. The time does not depend on the weights."""
    questions = torch.from_numpy(graph.splits["test"][:, :2]).split(batch)
    with torch.inference_mode():
        return median_seconds(
            lambda i: model.predict_t(questions[i % (len(questions) - 1)]).topk(10),
            budget=0.5,
            least=2,
        )


def examples_per_second(factory: Any, model: Any, batch_size: int, negatives: int | None) -> float:
    """Over one epoch, with sampled negatives or, if there are None, against all entities."""
    common = {
        "model": model,
        "triples_factory": factory,
        "optimizer": "adam",
        "automatic_memory_optimization": False,
    }
    if negatives is None:
        loop = LCWATrainingLoop(**common)
        examples = len(factory.mapped_triples[:, :2].unique(dim=0))
    else:
        loop = SLCWATrainingLoop(negative_sampler_kwargs={"num_negs_per_pos": negatives}, **common)
        examples = factory.num_triples
    start = time.perf_counter()
    loop.train(
        factory,
        num_epochs=1,
        batch_size=batch_size,
        drop_last=False,
        use_tqdm=False,
        pin_memory=False,
    )
    return float(examples / (time.perf_counter() - start))
