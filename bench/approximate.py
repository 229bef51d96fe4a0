"""The approximate index: recall and speed beside the peers, and the cost of a large table."""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from safetensors import safe_open

from approximate_peers import Problem, measure_peers
from curves import Point, plot, rate_at
from harness import Row, daemon, duration, note, resident_bytes, run, run_json, run_measured
from workspace import MILLION, TEN_MILLION, Workspace

GOAL = 0.95
TRIPLES = 1024  # Each is asked from both sides.
TABLES = [(g, model) for g in ("fb13", "oewn-2024", MILLION) for model in ("complex", "rotate")]


def problem_of(work: Workspace, model: Path, queries: Path, by_distance: bool) -> Problem:
    tensors = work.scratch / "problem.safetensors"
    run("kgbench", "problem", model, queries, tensors)
    with safe_open(tensors, "np") as asked, safe_open(model, "np") as file:
        truth = asked.get_tensor("truth").reshape(-1, 10)
        table, vectors = file.get_tensor("entities").copy(), asked.get_tensor("queries").copy()
    return Problem(table, vectors, truth, by_distance, work.scratch / "peers")


def curves(work: Workspace) -> Iterator[Row]:
    panels = {}
    for graph, kind in TABLES:
        name = f"{graph} {kind}"
        model, queries = work.model(graph, kind), work.queries(graph, TRIPLES)
        indexed = Path(shutil.copy(model, work.scratch / "indexed.kge"))
        run("kgtrain", "index", indexed, "--recall", GOAL)
        report = run_json("kgbench", "curve", indexed, queries)
        ours = [Point(point["recall"], point["rate"]) for point in report["curve"]]
        peers = measure_peers(problem_of(work, model, queries, by_distance=kind == "rotate"))
        panels[name] = {"kgserve": ours, **peers}
        (work.scratch / "curves.json").write_text(json.dumps(panels))

        best, peer = max((rate_at(GOAL, points), peer) for peer, points in peers.items())
        rate = rate_at(GOAL, ours)
        yield Row(
            f"{name}, queries a second at recall {GOAL}",
            f"{rate:,.0f} (exact: {report['exact']['rate']:,.0f})",
            f"{peer} {best:,.0f}" if best else "none gets there",
            f"{rate / best:.1f}×" if best else "",
        )
        if not rate:
            continue
        one = 1 / rate_at(GOAL, [Point(p["recall"], 1 / p["one"]) for p in report["curve"]])
        exact = report["exact"]["one"]
        yield Row(f"{name}, one query", duration(one), duration(exact), f"{exact / one:.1f}×")
    plot(panels, work.scratch / "recall.png")
    note(f"the plot is {work.scratch / 'recall.png'}")


def recall(work: Workspace) -> Iterator[Row]:
    """At the default target, with known facts left out."""
    for graph, kind in TABLES:
        model = work.model(graph, kind)
        seconds = run_measured("kgtrain", "index", model).seconds
        report = run_json("kgbench", "recall", model, work.queries(graph, 2 * TRIPLES))
        forced, auto = report["approximate"], report["auto"]
        yield Row(
            f"{graph} {kind}, index built in {seconds:.0f} s",
            f"`approximate`: recall {forced['recall']:.3f}",
            f"`auto`: recall {auto['recall']:.3f}, {auto['indexed']:.0%} by the index",
            f"{auto['rate'] / report['exact']['rate']:.1f}× exact",
        )


def serve(model: Path, queries: Path) -> tuple[float, int, float]:
    """Seconds until ready, resident bytes after some load, and the median seconds of a call."""
    start = time.perf_counter()
    with daemon("kgserve", model, "--listen", "127.0.0.1:0") as (address, pid):
        ready = time.perf_counter() - start
        load = "kgctl", "bench", "--file", queries, "--server", address, "--seconds", 2, "--json"
        run(*load, "--in-flight", 64)
        return ready, resident_bytes(pid), run_json(*load, "--in-flight", 1)["p50_ms"] / 1e3


def footprint(work: Workspace) -> Iterator[Row]:
    ready, resident, call = serve(work.model(MILLION), work.queries(MILLION))
    ours = f"ready in {ready:.1f} s, {resident / 1e6:,.0f} MB, {duration(call)} a call"
    yield Row("serving 1,000,000 × 256", ours, "its f32 table", f"{resident / 1.024e9:.2f}×")


def growth(work: Workspace) -> Iterator[Row]:
    """One epoch at 64 values an entity, with all that `fit` does but evidence."""
    figures = []
    for graph in (MILLION, TEN_MILLION):
        out = work.scratch / "growth.kge"
        files = work.split(graph, "train"), "--valid", work.split(graph, "valid"), "--out", out
        fit = run_measured(
            "kgtrain", "fit", *files, "--dim", 32, "--epochs", 1, "--evidence", "false"
        )
        info = run_json("kgtrain", "inspect", out, "--json")
        ready, resident, call = serve(out, work.split(graph, "test"))
        note(f"{graph}: {fit}, {info['metrics']}; ready in {ready:.1f} s, {duration(call)} a call")
        entities = info["entities"]
        figures.append(
            (fit.seconds / info["triples"] * 1e6, fit.peak / entities, resident / entities)
        )
    what = "µs a triple to train", "bytes an entity to train", "bytes an entity to serve"
    for name, small, large in zip(what, *figures, strict=True):
        yield Row(
            f"{name}, 10,000,000 × 64",
            f"{large:.1f}",
            f"1,000,000: {small:.1f}",
            f"{large / small:.2f}×",
        )
