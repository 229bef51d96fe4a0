"""Times kgserve beside its peers, one after the other on the same cores, and prints a table."""

import argparse
import importlib.metadata
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

import approximate
import evidence
import model_table
import own_files
import pykeen_peer
import search_peers
import torch_complex
from harness import Row, against_fastest, daemon, median_seconds, note, run, run_json, serving
from workspace import FB, MILLION, Workspace, read_tables

GOAL = 0.34
# The fastest to the goal of the settings tried; docs/benchmarks.md lists the others.
TORCH_RECIPE = torch_complex.Recipe(dim=128, batch_size=500, learning_rate=0.1, penalty=0.05)


def quality(work: Workspace) -> Iterator[Row]:
    for graph in (FB, "wn18rr"):
        seconds = work.fit(graph, work.scratch / f"{graph}.kge")
        result = run_json("kgtrain", "eval", work.model(graph), work.split(graph, "test"), "--json")
        ours = f"MRR {result['mrr']:.3f}, Hits@10 {result['hits_at_10']:.3f}, in {seconds:.0f} s"
        yield Row(f"{graph}, default flags, test", ours, "", "")


def time_to_goal(work: Workspace) -> Iterator[Row]:
    graph = work.read(FB)
    judge = torch_complex.Ranker(graph, "valid", batch_size=256)

    def ours(*flags: object) -> float:
        """The whole command, with the fewest epochs that reach the goal by the peer's own judge."""
        out = work.scratch / "goal.kge"
        for epochs in range(1, 20):
            seconds = work.fit(FB, out, "--epochs", epochs, "--evidence", "false", *flags)
            tables = read_tables(out)
            mrr = judge.mrr(torch.from_numpy(tables.entities), torch.from_numpy(tables.relations))
            note(f"kgtrain, {epochs} epochs: {seconds:.1f} s, MRR {mrr:.4f}")
            if mrr >= GOAL:
                return seconds
        raise RuntimeError("kgtrain did not reach the goal")

    default, all_entities = ours(), ours("--candidates", "1vsall", "--dim", TORCH_RECIPE.dim)
    peer = {"PyTorch": torch_complex.seconds_to_reach(graph, TORCH_RECIPE, GOAL)}
    yield against_fastest(f"time to validation MRR {GOAL}, default flags", default, peer)
    yield against_fastest("the same, 1vsAll at the peer's size", all_entities, peer)


def step(work: Workspace) -> Iterator[Row]:
    result = run_json("kgbench", "train", work.split(FB, "train"), "candidates=1vsall")
    ours, bare = result["product_rate"], run_json("kgbench", "product")["rate"]
    yield Row(
        "1vsAll step",
        f"{ours / 1e9:.0f} GFLOP/s",
        f"bare oneDNN {bare / 1e9:.0f} GFLOP/s",
        f"{ours / bare:.0%}",
    )


def rotate(work: Workspace) -> Iterator[Row]:
    graph = work.read(FB)

    def theirs(batch_size: int) -> float:
        factory = pykeen_peer.factory_of(graph, 2048)
        model = pykeen_peer.make_model(factory, "rotate", embedding_dim=256, loss="nssa")
        return pykeen_peer.examples_per_second(factory, model, batch_size, negatives=256)

    peer = max(theirs(size) for size in (32, 128, 512))
    for what, flags in [
        ("RotatE training", []),
        ("the same, a sample for each triple", ["share=1", "batch-size=4096"]),
    ]:
        settings = "model=rotate", "dim=256", "negatives=256", *flags
        ours = run_json("kgbench", "train", work.split(FB, "train"), *settings)[
            "examples_per_second"
        ]
        yield Row(what, f"{ours:,.0f} /s", f"PyKEEN {peer:,.0f} /s", f"{ours / peer:.0f}×")


def search(work: Workspace) -> Iterator[Row]:
    for name in (FB, MILLION):
        graph, tables = work.read(name, ("test",)), read_tables(work.model(name))
        asked = torch_complex.both_directions(
            torch.from_numpy(graph.splits["test"]), len(graph.relations)
        ).numpy()
        asked = np.random.default_rng(0).permutation(asked)
        rows = tables.entities[asked[:, 0]], tables.relations[asked[:, 1]]
        queries = torch_complex.encode(*map(torch.from_numpy, rows)).numpy()
        ours = run_json("kgbench", "search", work.model(name), work.queries(name))
        shape = "{:,} × {}".format(*tables.entities.shape)
        for key, batch, what in [("one", 1, "one query"), ("batch", 256, "256 queries")]:
            peers = search_peers.time_peers(tables.entities, queries, batch)
            yield against_fastest(f"top 10 of {shape}, {what}", ours[key], peers)


def grpc(work: Workspace) -> Iterator[Row]:
    with serving(work.model(FB)) as address:
        ours = run_json("kgbench", "grpc", address, work.queries(FB))
    dim = run_json("kgtrain", "inspect", work.model(FB), "--json")["dim"]
    graph = work.read(FB)
    model = pykeen_peer.make_model(pykeen_peer.factory_of(graph), "complex", embedding_dim=dim)
    peer = pykeen_peer.predict_seconds(graph, model, batch=1)
    yield against_fastest("one query through gRPC", ours["one"], {"PyKEEN in process": peer})


def throughput(work: Workspace) -> Iterator[Row]:
    def rate(address: str) -> float:
        flags = "--file", work.queries(FB), "--in-flight", 64, "--seconds", 5, "--json"
        return float(run_json("kgctl", "bench", "--server", address, *flags)["per_second"])

    with serving(work.model(FB)) as address:
        ours = rate(address)
    with daemon("kgbench", "empty") as (address, _):
        empty = rate(address)
    batch = 256 / run_json("kgbench", "search", work.model(FB), work.queries(FB))["batch"]
    limits = f"empty calls {empty:,.0f}; batches in process {batch:,.0f}"
    yield Row(
        "calls a second, 64 in flight", f"{ours:,.0f}", limits, f"{ours / min(empty, batch):.0%}"
    )


def evaluation(work: Workspace) -> Iterator[Row]:
    graph, tables = work.read(FB), read_tables(work.model(FB))
    weights = torch.from_numpy(tables.entities), torch.from_numpy(tables.relations)
    command = "kgtrain", "eval", work.model(FB), work.split(FB, "test"), "--json"

    def peer(batch_size: int) -> float:
        ranker = torch_complex.Ranker(graph, "test", batch_size)
        theirs, ours = ranker.mrr(*weights), run_json(*command)["without_unknown"]["mrr"]
        assert abs(theirs - ours) < 1e-5, (theirs, ours)
        return median_seconds(lambda _: ranker.mrr(*weights))

    peers = {"PyTorch": min(peer(size) for size in (256, 512, 2048))}
    yield against_fastest("filtered evaluation", median_seconds(lambda _: run(*command)), peers)


def update(work: Workspace) -> Iterator[Row]:
    """Continues a model that lacks a random 5% of the entities, beside training afresh."""
    rows = work.read_split(FB, "train")
    entities = list(work.read(FB, ()).entities)
    new = set(np.random.default_rng(0).choice(entities, len(entities) // 20, replace=False))
    earlier, old, out = (work.scratch / name for name in ("earlier.tsv", "old.kge", "updated.kge"))
    earlier.write_text("".join(f"{h}\t{r}\t{t}\n" for h, r, t in rows if not {h, t} & new))
    run("kgtrain", "fit", earlier, "--valid", work.split(FB, "valid"), "--out", old)

    def outcome(*flags: object) -> tuple[float, str]:
        seconds = work.fit(FB, out, *flags, "--evidence", "false")
        mrr = run_json("kgtrain", "eval", out, work.split(FB, "test"), "--json")["mrr"]
        return seconds, f"MRR {mrr:.3f} in {seconds:.1f} s"

    (ours, continued), (full, afresh) = outcome("--from", old), outcome()
    yield Row(
        "`--from`, with 5% of entities new", continued, f"afresh: {afresh}", f"{full / ours:.1f}×"
    )


COMPARISONS: dict[str, Callable[[Workspace], Iterator[Row]]] = {
    comparison.__name__: comparison
    for comparison in (
        *(quality, time_to_goal, step, rotate, search, grpc, throughput, evaluation, update),
        *(own_files.reading, own_files.calibration, own_files.bulk),
        *(evidence.reranking, evidence.resplit, evidence.rerank_latency, evidence.newcomers),
        evidence.evidence_growth,
        *(approximate.curves, approximate.recall, approximate.footprint, approximate.growth),
    )
}


def describe_machine() -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = (
        f"{name} {importlib.metadata.version(name)}"
        for name in ("torch", "pykeen", "faiss-cpu", "scann", "numpy")
    )
    return (
        f"{len(os.sched_getaffinity(0))} cores of {cpu[0] if cpu else 'a CPU'}; {', '.join(peers)}"
    )


def main() -> None:
    known = [*COMPARISONS, "models"]
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; or all")
    parser.add_argument("--only", default="", help="for models: only rows that match this pattern")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"there is no comparison {unknown.pop()}")
    work = Workspace.from_environment()

    print(describe_machine())
    names = args.names or known
    if chosen := [COMPARISONS[name] for name in names if name in COMPARISONS]:
        print("\n| What | kgserve | Peers | Ratio |\n|---|---|---|---|")
        for comparison in chosen:
            for row in comparison(work):
                print(row, flush=True)
    if "models" in names:
        model_table.print_table(work, args.only)


if __name__ == "__main__":
    main()
