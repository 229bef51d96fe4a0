"""Reading a large file, the quality of calibration, and bulk queries through each client."""

import itertools
import time
from collections.abc import Iterator

import pandas as pd

import kgserve
from harness import Row, against_fastest, median_seconds, run, run_json, run_measured, serving
from workspace import FB, TEN_MILLION, Workspace

QUERIES = 200_000


def reading(work: Workspace) -> Iterator[Row]:
    path = work.scratch / "reading.tsv"
    with work.split(TEN_MILLION, "train").open() as whole, path.open("w") as part:
        part.writelines(itertools.islice(whole, 10_000_000))

    def peer(engine: str) -> float:
        start = time.perf_counter()
        frame = pd.read_csv(
            path, sep="\t", header=None, dtype=str, keep_default_na=False, engine=engine
        )
        pd.factorize(pd.concat([frame[0], frame[2]]))
        pd.factorize(frame[1])
        return time.perf_counter() - start

    peers = {f"pandas ({engine})": peer(engine) for engine in ("c", "pyarrow")}
    ours = median_seconds(lambda _: run("kgbench", "read", path))
    yield against_fastest("reading 10,000,000 triples", ours, peers)


def calibration(work: Workspace) -> Iterator[Row]:
    out = work.scratch / "calibrated.kge"
    for graph in ("codex-s", "codex-m"):
        work.fit(graph, out, "--valid-negatives", work.split(graph, "valid_negatives"))
        files = work.split(graph, "test"), "--negatives", work.split(graph, "test_negatives")
        result = run_json("kgtrain", "eval", out, *files, "--json")
        figures = (f"{key} {result[key]:.4f}" for key in ("accuracy", "auc", "calibration_error"))
        yield Row(f"{graph}, plausibility", ", ".join(figures), "", "")
    for graph in (FB, "wn18rr"):
        command = "kgtrain", "eval", work.model(graph), work.split(graph, "test"), "--confidence"
        errors = run_json(*command, "--json")["confidence_error"]
        yield Row(
            f"{graph}, error of confidence",
            f"first {errors['first']:.3f}, top 10 {errors['top_10']:.3f}",
            "",
            "",
        )


def bulk(work: Workspace) -> Iterator[Row]:
    triples = [line.split("\t") for line in work.queries(FB).read_text().splitlines()]
    both = (query for h, r, t in triples for query in ((h, r, None), (None, r, t)))
    queries = list(itertools.islice(itertools.cycle(both), QUERIES))
    path = work.scratch / "bulk.tsv"
    path.write_text("".join(f"{h or '?'}\t{r}\t{t or '?'}\n" for h, r, t in queries))
    with serving(work.model(FB)) as address, kgserve.Client(address) as client:
        command = "kgctl", "predict", "--file", path, "--server", address
        seconds = {style: run_measured(*command, f"--{style}").seconds for style in ("csv", "json")}
        start = time.perf_counter()
        assert sum(map(len, client.predict_many(queries))) == 10 * QUERIES
        python = time.perf_counter() - start
        discover = run_measured("kgctl", "discover", "--server", address).seconds
    rates = "; ".join(f"kgctl --{style} {QUERIES / time:,.0f}" for style, time in seconds.items())
    yield Row(
        "bulk queries a second",
        f"Python {QUERIES / python:,.0f}",
        rates,
        f"{python / min(seconds.values()):.2f}× the time",
    )
    yield Row("discovery over the whole graph", f"{discover:.1f} s", "", "")
