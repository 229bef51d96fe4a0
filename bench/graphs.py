"""Reads a benchmark folder into integer arrays for the peers."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Graph:
    entities: dict[str, int]
    relations: dict[str, int]
    splits: dict[str, NDArray[np.int64]]  # "train", "valid", "test": rows of head, relation, tail


def read_graph(folder: Path) -> Graph:
    graph = Graph({}, {}, {})
    for split in ("train", "valid", "test"):
        with gzip.open(folder / f"{split}.tsv.gz", "rt", encoding="utf-8") as lines:
            rows = [line.rstrip("\n").split("\t") for line in lines]
        columns = graph.entities, graph.relations, graph.entities
        graph.splits[split] = np.array(
            [
                [ids.setdefault(label, len(ids)) for ids, label in zip(columns, row, strict=True)]
                for row in rows
            ]
        )
    return graph
