"""Recall against queries a second for faiss-cpu's indexes and ScaNN, each over a grid of settings.

The peers get their query vectors ready made, in one batch, on every core. They have no sum of
moduli, so for RotatE they search by L2 distance for a list of any length, and are credited with
every true answer on it, as if rescoring were free.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import scann
from numpy.typing import NDArray

from curves import Point
from harness import note

K = 10
LARGE = 500_000
Floats = NDArray[np.float32]
Ids = NDArray[np.int64]
Search = Callable[[int], Ids]  # From an effort to each query's answers.


@dataclass(frozen=True)
class Problem:
    table: Floats
    queries: Floats
    truth: Ids
    by_distance: bool
    cache: Path  # Indexes take minutes to build. Empty it after changing how they are built.

    def path(self, name: str) -> Path:
        digest = hashlib.sha256(self.table[::97].tobytes()).hexdigest()[:12]
        self.cache.mkdir(parents=True, exist_ok=True)
        return self.cache / f"{digest}-{name}"

    def list_counts(self) -> list[int]:
        root = round(math.sqrt(len(self.table)))
        return [4 * root] if len(self.table) > LARGE else [root, 4 * root]

    def lengths(self) -> list[int]:
        return [3 * K, 10 * K, 40 * K] if self.by_distance else [K]


def faiss_index(problem: Problem, factory: str) -> faiss.Index:
    path = problem.path(factory)
    if not path.exists():
        note(f"building {factory}")
        metric = faiss.METRIC_L2 if problem.by_distance else faiss.METRIC_INNER_PRODUCT
        index = faiss.index_factory(problem.table.shape[1], factory, metric)
        index.train(problem.table[:: 1 + len(problem.table) // 250_000])
        index.add(problem.table)
        faiss.write_index(index, str(path))
    return faiss.read_index(str(path))


def faiss_searches(problem: Problem, factory: str, knob: str) -> Iterator[Search]:
    index = faiss_index(problem, factory)
    refines = factory.endswith("RFlat")

    def search(length: int, factor: int, effort: int) -> Ids:
        settings = f"{knob}={max(effort, length) if knob == 'efSearch' else effort}"
        faiss.ParameterSpace().set_index_parameters(
            index, settings + (f",k_factor_rf={factor}" if refines else "")
        )
        ids: Ids = index.search(problem.queries, length)[1]
        return ids

    for length in problem.lengths():
        for factor in [1] if not refines else [1, 3] if problem.by_distance else [4, 12, 40]:
            yield partial(search, length, factor)


def scann_searches(problem: Problem, leaves: int) -> Iterator[Search]:
    path = problem.path(f"scann{leaves}")
    if not (path / "scann_assets.pbtxt").exists():
        note(f"building ScaNN with {leaves} leaves")
        metric = "squared_l2" if problem.by_distance else "dot_product"
        builder = scann.scann_ops_pybind.builder(problem.table, K, metric)
        builder.tree(
            num_leaves=leaves,
            num_leaves_to_search=1,
            training_sample_size=250_000,
            quantize_centroids=True,
            soar_lambda=None if problem.by_distance else 1.0,
        )
        threshold = math.nan if problem.by_distance else 0.2
        builder.score_ah(2, anisotropic_quantization_threshold=threshold).reorder(K)
        path.mkdir(exist_ok=True)
        builder.build().serialize(str(path))
    searcher = scann.scann_ops_pybind.load_searcher(str(path))

    def search(length: int, reorder: int, effort: int) -> Ids:
        ids: Ids = searcher.search_batched_parallel(problem.queries, length, reorder, effort)[0]
        return ids

    for length in problem.lengths():
        for factor in [1, 3] if problem.by_distance else [4, 12, 40]:
            yield partial(search, length, length * factor)


def peers_of(problem: Problem) -> Iterator[tuple[str, Iterator[Search], int]]:
    """Each index: its name, its searches, and the most effort that means anything."""
    codes = problem.table.shape[1] // 2
    for lists in problem.list_counts():
        yield "ScaNN", scann_searches(problem, lists), lists
        factory = f"IVF{lists},PQ{codes}x4fs,RFlat"
        yield "FAISS fast-scan", faiss_searches(problem, factory, "nprobe"), lists
        yield "FAISS IVF-Flat", faiss_searches(problem, f"IVF{lists},Flat", "nprobe"), lists
    yield "FAISS HNSW", faiss_searches(problem, "HNSW32", "efSearch"), 8192


def measure(problem: Problem, search: Callable[[], Ids]) -> Point:
    seconds: list[float] = []
    while sum(seconds) < 0.15:
        start = time.perf_counter()
        found = search()
        seconds.append(time.perf_counter() - start)
    hits = (found[:, :, None] == problem.truth[:, None, :]).any(axis=1)
    return Point(float(hits.mean()), len(found) / min(seconds))


def sweep(problem: Problem, search: Search, most: int, slowest: float) -> Iterator[Point]:
    """Raises the effort until recall is high or stalls, or the search is too slow to matter."""
    effort, last = 4, 0.0
    while True:
        point = measure(problem, partial(search, effort))
        yield point
        stalled = point.recall - last < 0.001 and effort > most // 16
        if point.recall > 0.97 or stalled or point.rate < slowest or effort == most:
            return
        effort, last = min(round(effort * (2 if point.recall < 0.88 else 1.4)), most), point.recall


def measure_peers(problem: Problem) -> dict[str, list[Point]]:
    points: dict[str, list[Point]] = {}
    for name, searches, most in peers_of(problem):
        for search in searches:
            good = [p.rate for own in points.values() for p in own if p.recall >= 0.95]
            slowest = max(good, default=1000) / 2
            points.setdefault(name, []).extend(sweep(problem, search, most, slowest))
    return points
