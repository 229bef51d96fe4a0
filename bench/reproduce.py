"""Trains presets on their public graphs, and prints each result beside the published one."""

import argparse
import statistics

from ablations import ABLATIONS
from harness import run, run_json
from workspace import Workspace

# A row's name begins with its preset and ends with its graph.
# docs/results.md says where the figures come from.
PUBLISHED = {
    "mrr": {
        "best-fb15k-237": 0.388,
        "best-wn18rr": 0.498,
        "best-codex-s": 0.473,
        "best-codex-m": 0.352,
        "best-fb15k": 0.86,
        "best-wn18": 0.953,
        "complex-fb15k-237": 0.348,
        "complex-wn18rr": 0.475,
        "conve-fb15k-237": 0.339,
        "conve-wn18rr": 0.442,
        "distmult-fb15k-237": 0.343,
        "distmult-wn18rr": 0.452,
        "rescal-fb15k-237": 0.356,
        "rescal-wn18rr": 0.467,
        "tucker-fb15k-237": 0.358,
        "tucker-wn18rr": 0.470,
        "rotate-fb15k-237": 0.337,
        "rotate-long-fb15k-237": 0.337,
        "rotate-wn18rr": 0.477,
        "protate-fb15k-237": 0.328,
        "protate-wn18rr": 0.462,
        "transe-fb15k-237": 0.332,
        "transe-wn18rr": 0.228,
        "hole-wn18": 0.938,
        "simple-wn18": 0.942,
        "toruse-wn18": 0.947,
    },
    "hits_at_10": {
        "transh-wn18": 0.823,
        "transr-wn18": 0.920,
        "transd-wn18": 0.922,
        "stranse-wn18": 0.934,
        "kg2e-wn18": 0.928,
    },
    "auc_pr": {"rotate-countries-s1": 1, "rotate-countries-s2": 1, "rotate-countries-s3": 0.95},
    "accuracy": {"dnn-wn11": 0.893, "rmnn-wn11": 0.899, "dnn-fb13": 0.915, "rmnn-fb13": 0.919},
}
SEEDS = {"auc_pr": 5}


def row(work: Workspace, name: str, rerank: bool) -> str:
    presets = (line.split()[0] for line in run("kgtrain", "presets").splitlines())
    preset = max(filter(name.startswith, presets), key=len)
    graph, model = name.replace("-long", "").partition("-")[2], work.scratch / "preset.kge"
    (measure,) = (measure for measure, figures in PUBLISHED.items() if name in figures)
    fit: list[object] = ["--preset", preset, "--evidence", str(rerank).lower()]
    evaluate: list[object] = ["eval", model, work.split(graph, "test"), "--json"]
    if measure == "auc_pr":
        evaluate += "--candidates", work.data / graph / "regions.list"
    if measure == "accuracy":
        fit += "--valid-negatives", work.split(graph, "valid_negatives")
        evaluate += "--negatives", work.split(graph, "test_negatives")

    seconds, figures = 0.0, []
    for seed in range(SEEDS.get(measure, 1)):
        # Countries' 24 validation triples would pick an early round by luck.
        seconds += work.fit(graph, model, *fit, "--seed", seed, validate=measure != "auc_pr")
        figures.append(run_json("kgtrain", *evaluate)[measure])
    ours, published = statistics.mean(figures), PUBLISHED[measure][name]
    reranked = f" {run_json('kgtrain', *evaluate, '--rerank')['mrr']:.3f} |" if rerank else ""
    return f"| `{name}` | {measure} {ours:.3f} | {published:.3f} | {seconds:.0f} s |{reranked}"


def main() -> None:
    names = [name for figures in PUBLISHED.values() for name in figures] + [*ABLATIONS]
    parser = argparse.ArgumentParser(prog="./run reproduce", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a row of docs/results.md; all unless told",
    )
    parser.add_argument("--rerank", action="store_true", help="also give the re-ranked MRR")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"there is no row {unknown.pop()}; the rows are {names}")
    work = Workspace.from_environment()
    for name in args.names or names:
        for line in ABLATIONS[name](work) if name in ABLATIONS else [row(work, name, args.rerank)]:
            print(line, flush=True)


if __name__ == "__main__":
    main()
