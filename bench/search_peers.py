"""Exact top-10 by faiss-cpu, NumPy and PyTorch.

The peers get their query vectors ready made and filter nothing, while kgserve's time includes
looking up labels, encoding and filtering. Each peer is tried in several forms and on one thread and
all of them, and its best time counts.
"""

import os
from collections.abc import Callable
from functools import partial

import faiss
import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from harness import median_seconds

K = 10
Floats = NDArray[np.float32]
Search = Callable[[Floats], object]


def numpy_top_k(table: Floats, queries: Floats) -> object:
    scores = queries @ table.T
    best = np.argpartition(scores, -K, axis=1)[:, -K:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), 1)


def torch_top_k(tiles: tuple[torch.Tensor, ...], queries: Floats) -> object:
    found = [(torch.from_numpy(queries) @ tile.T).topk(K) for tile in tiles]
    if len(found) == 1:
        return found[0].indices
    ids = torch.cat([top.indices + i * len(tiles[0]) for i, top in enumerate(found)], dim=1)
    return ids.gather(1, torch.cat([top.values for top in found], dim=1).topk(K).indices)


def faiss_top_k(index: faiss.Index, blas_from: int, queries: Floats) -> object:
    faiss.cvar.distance_compute_blas_threshold = blas_from
    return index.search(queries, K)


def time_peers(table: Floats, queries: Floats, batch: int) -> dict[str, float]:
    index = faiss.IndexFlatIP(table.shape[1])
    index.add(table)
    rows = torch.from_numpy(table)
    forms: dict[str, list[Search]] = {
        "faiss-cpu": [partial(faiss_top_k, index, 0)],
        "NumPy": [partial(numpy_top_k, table)],
        "PyTorch": [partial(torch_top_k, rows.split(size)) for size in (len(rows), 16384)],
    }
    if batch == 1:
        forms["faiss-cpu"].append(partial(faiss_top_k, index, 1 << 30))
    batches = queries[: len(queries) // batch * batch].reshape(-1, batch, queries.shape[1])
    cpus = len(os.sched_getaffinity(0))

    def seconds(search: Search, threads: int) -> float:
        with threadpool_limits(threads):
            return median_seconds(lambda i: search(batches[i % len(batches)]))

    return {
        name: min(
            seconds(search, n) for search in searches for n in ({1, cpus} if batch == 1 else {cpus})
        )
        for name, searches in forms.items()
    }
