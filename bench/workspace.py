"""The graphs and trained models that comparisons share. Each is made once, on first use."""

import gzip
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from generate_graph import write_graph
from harness import BIN, note, run

FB = "fb15k-237"
MILLION = "million"
TEN_MILLION = "ten-million"
GENERATED = {
    "ten-thousand": 10_000,
    "hundred-thousand": 100_000,
    MILLION: 1_000_000,
    TEN_MILLION: 10_000_000,
}
EPOCHS = {MILLION: 3, "fb13": 12, "oewn-2024": 12}


@dataclass(frozen=True)
class Graph:
    entities: dict[str, int]
    relations: dict[str, int]
    splits: dict[str, NDArray[np.int64]]  # Rows of head, relation, tail.


@dataclass(frozen=True)
class Tables:
    """A ComplEx model's weights. A head query uses the relation's row in the second half."""

    entities: NDArray[np.float32]
    relations: NDArray[np.float32]


@dataclass(frozen=True)
class Workspace:
    data: Path
    scratch: Path

    @staticmethod
    def from_environment() -> "Workspace":
        if not os.environ.get("KGSERVE_DATA"):
            sys.exit("set KGSERVE_DATA to the folder of public graphs")
        scratch = BIN.parent / "bench/scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        return Workspace(Path(os.environ["KGSERVE_DATA"]), scratch)

    def split(self, graph: str, name: str) -> Path:
        if graph not in GENERATED:
            return self.data / graph / f"{name}.tsv.gz"
        if not (self.scratch / graph / "test.tsv").exists():
            note(f"generating a graph of {GENERATED[graph]:,} entities")
            write_graph(self.scratch / graph, GENERATED[graph], 6 * GENERATED[graph])
        return self.scratch / graph / f"{name}.tsv"

    def fit(self, graph: str, out: Path, *flags: object, validate: bool = True) -> float:
        """Returns the seconds that the whole command took."""
        train = self.split(graph, "train")
        valid = ("--valid", self.split(graph, "valid")) if validate else ()
        start = time.perf_counter()
        run("kgtrain", "fit", train, *valid, "--out", out, *flags)
        return time.perf_counter() - start

    def model(self, graph: str, kind: str = "complex") -> Path:
        """With default flags, but for a limit on epochs, and RotatE at 128 dimensions."""
        path = self.scratch / (f"{graph}.kge" if kind == "complex" else f"{graph}-{kind}.kge")
        if not path.exists():
            note(f"training {kind} on {graph}")
            flags = ["--model", kind, *(["--dim", "128"] if kind == "rotate" else [])]
            self.fit(graph, path, *flags, *(["--epochs", EPOCHS[graph]] if graph in EPOCHS else []))
        return path

    def read_split(self, graph: str, name: str) -> list[list[str]]:
        path = self.split(graph, name)
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return [line.split("\t") for line in text.decode().splitlines()]

    def read(self, graph: str, splits: tuple[str, ...] = ("train", "valid", "test")) -> Graph:
        """Numbers labels as the default model does, and drops triples that it cannot number."""
        entities, relations = (
            read_labels(self.model(graph), kind) for kind in ("entity", "relation")
        )
        result = Graph(entities, relations, {})
        for name in splits:
            rows = self.read_split(graph, name)
            ids = np.array(
                [
                    [entities.get(h, -1), relations.get(r, -1), entities.get(t, -1)]
                    for h, r, t in rows
                ]
            )
            result.splits[name] = ids[(ids >= 0).all(axis=1)]
        return result

    def queries(self, graph: str, most: int | None = None) -> Path:
        """A file of the test triples whose labels the model knows, or of a sample of them."""
        known = self.read(graph, ("test",))
        entities, relations = list(known.entities), list(known.relations)
        path = self.scratch / f"{graph}-queries.tsv"
        path.write_text(
            "".join(
                f"{entities[h]}\t{relations[r]}\t{entities[t]}\n"
                for h, r, t in np.random.default_rng(0).permutation(known.splits["test"])[:most]
            )
        )
        return path


def read_labels(model: Path, kind: str) -> dict[str, int]:
    with safe_open(model, "np") as file:
        text = file.get_tensor(f"{kind}_labels.text").tobytes()
        offsets = file.get_tensor(f"{kind}_labels.offsets").tolist()
    return {text[offsets[i] : offsets[i + 1]].decode(): i for i in range(len(offsets) - 1)}


def read_tables(model: Path) -> Tables:
    with safe_open(model, "np") as file:
        # Copies, so that NumPy allocates them: aligned, and on huge pages.
        return Tables(file.get_tensor("entities").copy(), file.get_tensor("relations").copy())
