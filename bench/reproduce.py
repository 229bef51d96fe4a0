"""Trains presets on their public graphs, and prints each result beside the published one."""

import argparse

from harness import run, run_json
from workspace import Workspace

# A preset's name ends with its graph. docs/results.md says where the figures come from.
PUBLISHED_MRR = {
    "best-fb15k-237": 0.388,
    "best-wn18rr": 0.491,
    "best-codex-s": 0.473,
    "best-codex-m": 0.352,
    "complex-fb15k-237": 0.348,
    "complex-wn18rr": 0.475,
    "distmult-fb15k-237": 0.343,
    "distmult-wn18rr": 0.452,
    "rescal-fb15k-237": 0.356,
    "rescal-wn18rr": 0.467,
    "tucker-wn18rr": 0.470,
    "rotate-fb15k-237": 0.337,
    "rotate-wn18rr": 0.477,
    "protate-wn18rr": 0.462,
    "transe-fb15k-237": 0.332,
    "transe-wn18rr": 0.228,
    "hole-wn18": 0.938,
    "toruse-wn18": 0.947,
}
PUBLISHED_HITS_AT_10 = {
    "transh-wn18": 0.823,
    "transr-wn18": 0.920,
    "transd-wn18": 0.922,
    "stranse-wn18": 0.934,
    "kg2e-wn18": 0.928,
}


def row(work: Workspace, preset: str, rerank: bool) -> str:
    graph, model = preset.partition("-")[2], work.scratch / "preset.kge"
    seconds = work.fit(graph, model, "--preset", preset, "--evidence", str(rerank).lower())
    command = "kgtrain", "eval", model, work.split(graph, "test"), "--json"
    result = run_json(*command)
    if preset in PUBLISHED_MRR:
        figures = f"MRR {result['mrr']:.3f} | {PUBLISHED_MRR[preset]:.3f}"
    else:
        figures = f"Hits@10 {result['hits_at_10']:.3f} | {PUBLISHED_HITS_AT_10[preset]:.3f}"
    reranked = f" {run_json(*command, '--rerank')['mrr']:.4f} |" if rerank else ""
    return f"| `{preset}` | {figures} | {seconds:.0f} s |{reranked}"


def main() -> None:
    presets = [line.split()[0] for line in run("kgtrain", "presets").splitlines()]
    parser = argparse.ArgumentParser(prog="./run reproduce", description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help="all unless told")
    parser.add_argument("--rerank", action="store_true", help="also give the re-ranked MRR")
    args = parser.parse_args()
    if unknown := set(args.presets) - set(presets):
        parser.error(f"there is no preset {unknown.pop()}")
    work = Workspace.from_environment()
    for preset in args.presets or presets:
        print(row(work, preset, args.rerank), flush=True)


if __name__ == "__main__":
    main()
