"""ComplEx-N3 in plain PyTorch: the peer for training and evaluation.

This is the loop that most published ComplEx results come from: f32, reciprocal relations, one
softmax over all entities for each directed triple, and dense Adagrad.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from harness import note
from workspace import Graph


@dataclass(frozen=True)
class Recipe:
    dim: int
    batch_size: int
    learning_rate: float
    penalty: float


def both_directions(triples: Tensor, relations: int) -> Tensor:
    """Rows of (anchor, relation, answer), with (?, r, t) asked as (t, r + R, ?)."""
    mirrored = triples.flip(1) + torch.tensor([0, relations, 0])
    return torch.cat([triples, mirrored])


def encode(anchors: Tensor, relations: Tensor) -> Tensor:
    (a, b), (c, d) = anchors.chunk(2, dim=1), relations.chunk(2, dim=1)
    return torch.cat([a * c - b * d, a * d + b * c], dim=1)


def cubed_moduli(rows: Tensor) -> Tensor:
    real, imaginary = rows.chunk(2, dim=1)
    return (real * real + imaginary * imaginary).pow(1.5).sum()


class Ranker:
    """Filtered ranking as one product and one count a batch. The filters are built up front."""

    def __init__(self, graph: Graph, split: str, batch_size: int) -> None:
        def directed(name: str) -> Tensor:
            return both_directions(torch.from_numpy(graph.splits[name]), len(graph.relations))

        answers = defaultdict(list)
        for name in graph.splits:
            for anchor, relation, answer in directed(name).tolist():
                answers[anchor, relation].append(answer)
        self.batches = []
        for batch in directed(split).split(batch_size):
            known = [torch.tensor(answers[a, r]) for a, r, _ in batch.tolist()]
            rows = torch.repeat_interleave(torch.tensor([len(k) for k in known]))
            self.batches.append((batch, rows, torch.cat(known)))

    def mrr(self, entities: Tensor, relations: Tensor) -> float:
        ranks = []
        for batch, rows, columns in self.batches:
            scores = encode(entities[batch[:, 0]], relations[batch[:, 1]]) @ entities.T
            target = scores.gather(1, batch[:, 2:])
            scores[rows, columns] = -torch.inf
            ranks.append(1 + scores.gt_(target).sum(dim=1))
        return float(torch.cat(ranks).reciprocal().mean())


def seconds_to_reach(graph: Graph, recipe: Recipe, goal: float) -> float:
    """Training time until validation MRR reaches `goal`. Validation, twice an epoch, is free."""
    torch.manual_seed(0)
    entities = (1e-3 * torch.randn(len(graph.entities), 2 * recipe.dim)).requires_grad_()
    relations = (1e-3 * torch.randn(2 * len(graph.relations), 2 * recipe.dim)).requires_grad_()
    optimizer = torch.optim.Adagrad([entities, relations], lr=recipe.learning_rate)
    examples = both_directions(torch.from_numpy(graph.splits["train"]), len(graph.relations))
    ranker = Ranker(graph, "valid", batch_size=256)
    seconds = 0.0
    for epoch in range(30):
        for half, part in enumerate(examples[torch.randperm(len(examples))].chunk(2), start=1):
            start = time.perf_counter()
            for batch in part.split(recipe.batch_size):
                factors = entities[batch[:, 0]], relations[batch[:, 1]], entities[batch[:, 2]]
                scores = encode(*factors[:2]) @ entities.T
                loss = torch.nn.functional.cross_entropy(scores, batch[:, 2])
                loss = loss + recipe.penalty * sum(map(cubed_moduli, factors)) / len(batch)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            seconds += time.perf_counter() - start
            mrr = ranker.mrr(entities.detach(), relations.detach())
            note(f"PyTorch, {epoch + half / 2} epochs: {seconds:.0f} s, MRR {mrr:.4f}")
            if mrr >= goal:
                return seconds
    raise RuntimeError("PyTorch did not reach the goal")
