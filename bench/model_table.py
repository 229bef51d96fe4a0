"""Training and search speed of every model on FB15k-237, beside PyKEEN where it has the model."""

import re
from dataclasses import dataclass, field

import pykeen_peer
from harness import duration, run, run_json
from workspace import FB, Graph, Workspace

DIM = 128
NEGATIVES = 256
BATCH = 256


@dataclass(frozen=True)
class Entry:
    model: str
    distance: str = ""
    pykeen: str = ""
    options: dict[str, object] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, object]:
        return {"model": self.model, "dim": DIM} | (
            {"distance": self.distance} if self.distance else {}
        )


# Trained against a sample.
DISTANCES = [
    Entry("transe", "l1", "transe", {"scoring_fct_norm": 1}),
    Entry("transe", "l2", "transe", {"scoring_fct_norm": 2}),
    Entry("transh", "", "transh"),
    Entry("transr", "", "transr", {"relation_dim": DIM}),
    Entry("transd", "", "transd", {"relation_dim": DIM}),
    Entry("stranse"),
    Entry("toruse", "l1", "toruse", {"p": 1}),
    Entry("toruse", "l2", "toruse", {"p": 2}),
    Entry("toruse", "el2"),
    Entry("kg2e", "kl", "kg2e", {"dist_similarity": "NegativeKullbackLeiblerDivergence"}),
    Entry("kg2e", "el", "kg2e", {"dist_similarity": "ExpectedLikelihood"}),
    Entry("rotate", "moduli"),
    Entry("rotate", "l2", "rotate"),
    Entry("protate"),
]
# Trained against all entities, an example for each question.
PRODUCTS = [
    Entry("rescal", "", "rescal"),
    Entry("distmult", "", "distmult"),
    Entry("complex", "", "complex"),
    Entry("hole", "", "hole"),
    Entry("simple", "", "simple"),
    Entry("tucker-linear"),
    Entry("tucker", "", "tucker", {"relation_dim": 32}),
    Entry("conve", "", "conve"),
    Entry("nam-dnn"),
    Entry("nam-rmnn"),
]


def ours(work: Workspace, entry: Entry, sampled: bool) -> tuple[float, float, float]:
    """Examples a second, and seconds for one query and for a batch."""
    train, model = work.split(FB, "train"), work.scratch / "row.kge"
    method = [f"negatives={NEGATIVES}", "group=1"] if sampled else ["candidates=kvsall"]
    step = run_json(
        "kgbench", "train", train, *method, *(f"{k}={v}" for k, v in entry.settings.items())
    )
    # Search is timed on a table that has had an epoch's training.
    flags = [f"--{key}={value}" for key, value in entry.settings.items()]
    run(
        "kgtrain",
        "fit",
        train,
        "--valid",
        work.scratch / "few.tsv",
        "--out",
        model,
        "--epochs=1",
        *flags,
    )
    search = run_json("kgbench", "search", model, work.scratch / f"{FB}-queries.tsv")
    return step["examples_per_second"], search["one"], search["batch"]


def theirs(graph: Graph, entry: Entry, sampled: bool) -> tuple[float, float, float]:
    factory = pykeen_peer.factory_of(graph, 256)
    model = pykeen_peer.make_model(factory, entry.pykeen, embedding_dim=DIM, **entry.options)
    one = pykeen_peer.predict_seconds(graph, model, 1)
    # Most of its models build batch × entities × dim, and do best in small slices.
    sliced = min(one, pykeen_peer.predict_seconds(graph, model, 8) / 8)
    if sliced < one / 2:
        sliced = min(sliced, pykeen_peer.predict_seconds(graph, model, BATCH) / BATCH)

    # Each trial is sized to take about a second.
    size = 128 if sampled or sliced < 1e-3 else 16
    factory = pykeen_peer.factory_of(
        graph, 512 if sampled else int(min(4096, max(32, 0.25 / sliced)))
    )
    rate = pykeen_peer.examples_per_second(factory, model, size, NEGATIVES if sampled else None)
    if rate > 500:
        factory = pykeen_peer.factory_of(graph, max(1024, int(rate)))
        rate = max(
            rate,
            pykeen_peer.examples_per_second(factory, model, 512, NEGATIVES if sampled else None),
        )
    return rate, one, sliced * BATCH


def print_table(work: Workspace, pattern: str) -> None:
    graph = work.read(FB)
    work.queries(FB)
    (work.scratch / "few.tsv").write_text(
        "".join("\t".join(row) + "\n" for row in work.read_split(FB, "valid")[:100])
    )
    print(f"\n| Model | Examples a second | One query | {BATCH} queries |\n|---|---|---|---|")
    for entry in DISTANCES + PRODUCTS:
        name = f"{entry.model} {entry.distance}".strip()
        if not re.search(pattern, name):
            continue
        rate, one, batch = ours(work, entry, entry in DISTANCES)
        cells = [f"{rate:,.0f}", duration(one), duration(batch)]
        if entry.pykeen:
            peer_rate, peer_one, peer_batch = theirs(graph, entry, entry in DISTANCES)
            ratios = rate / peer_rate, peer_one / one, peer_batch / batch
            cells = [
                f"{cell} ({ratio:,.{int(ratio < 10)}f}×)"
                for cell, ratio in zip(cells, ratios, strict=True)
            ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
