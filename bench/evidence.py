"""Re-ranking, explanations and unseen entities."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import kgserve
from harness import Row, duration, run, run_json, serving
from workspace import FB, GENERATED, MILLION, Workspace

Fact = tuple[str, str, str]
OTHERS = [
    *("codex-s", "codex-m", "wn18", "fb15k", "wn11", "fb13", "oewn-2024", "umls", "kinships"),
    *("nations", "countries-s1", "countries-s2", "countries-s3"),
]


def gain(what: str, model: Path, test: Path) -> Row:
    result = run_json("kgtrain", "eval", model, test, "--rerank", "--json")
    ours = f"MRR {result['mrr']:.4f}" if result["reranked"] else "no ranker"
    plain = result["plain_mrr"]
    alone = (
        f"the embedding alone {plain:.4f}, or {result['plain_mrr_with_anchor']:.4f} by the papers"
    )
    return Row(what, ours, alone, f"{result['mrr'] - plain:+.4f}")


def reranking(work: Workspace) -> Iterator[Row]:
    for graph in (FB, "wn18rr", *OTHERS):
        yield gain(f"{graph}, re-ranked", work.model(graph), work.split(graph, "test"))


def resplit(work: Workspace) -> Iterator[Row]:
    """The same graphs with all their facts dealt out at random, in about the same shares."""
    for graph, share in ((FB, 0.06), ("wn18rr", 0.033)):
        folder, model = work.scratch / f"{graph}-resplit", work.scratch / f"{graph}-resplit.kge"
        if not model.exists():
            splits = (work.split(graph, name) for name in ("train", "valid", "test"))
            run("kgtrain", "split", *splits, "--out", folder, "--valid", share, "--test", share)
            run(
                "kgtrain",
                "fit",
                folder / "train.tsv",
                "--valid",
                folder / "valid.tsv",
                "--out",
                model,
            )
        yield gain(f"{graph}, split at random", model, folder / "test.tsv")


def rerank_latency(work: Workspace) -> Iterator[Row]:
    with serving(work.model(FB)) as address:
        usual = "--server", address, "--file", work.queries(FB), "--seconds", 4, "--json"
        plain, *others = (
            run_json("kgctl", "bench", *usual, "--in-flight", 1, *flags)
            for flags in ((), ("--rerank",), ("--rerank", "--explain"))
        )
    for what, report in zip(("re-ranking", "re-ranking and 10 explanations"), others, strict=True):
        added = (duration((report[key] - plain[key]) / 1000) for key in ("p50_ms", "p99_ms"))
        yield Row(f"{what} add, at the median and p99", ", ".join(added), "", "")


def evidence_growth(work: Workspace) -> Iterator[Row]:
    """What evidence adds to a short `fit`, on generated graphs that grow tenfold."""
    flags = work.scratch / "growth.kge", "--dim", 32, "--epochs", 2, "--recall", 1, "--evidence"
    for graph in ("ten-thousand", "hundred-thousand", MILLION):
        plain, whole = (work.fit(graph, *flags, evidence) for evidence in ("false", "true"))
        yield Row(
            f"evidence adds, at {GENERATED[graph]:,} entities", duration(whole - plain), "", ""
        )


def write_facts(path: Path, facts: Iterable[Fact]) -> Path:
    path.write_text("".join("\t".join(fact) + "\n" for fact in facts))
    return path


def newcomers(work: Workspace, group: int = 1) -> Iterator[Row]:
    """Two groups of 200 entities leave the graph. Settings were chosen on group 0."""
    train, valid, test = (
        [(h, r, t) for h, r, t in work.read_split(FB, name)] for name in ("train", "valid", "test")
    )
    rng = random.Random(0)
    by_entity: dict[str, list[Fact]] = defaultdict(list)
    for fact in train:
        for end in {fact[0], fact[2]}:
            by_entity[end].append(fact)
    leaving = rng.sample(
        sorted(entity for entity, facts in by_entity.items() if len(facts) >= 4), 400
    )
    gone = set(leaving)
    rest = [fact for fact in train if not gone & {fact[0], fact[2]}]
    labels = {label for fact in rest for label in fact}
    halves = {}
    for entity in leaving:
        facts = [fact for fact in by_entity[entity] if sum(label in labels for label in fact) == 2]
        rng.shuffle(facts)
        halves[entity] = facts[::2], facts[1::2]

    models = {name: work.scratch / f"{name}.kge" for name in ("without", "with")}
    for path, more in zip(
        models.values(), ([], [f for given, _ in halves.values() for f in given]), strict=True
    ):
        if not path.exists():
            facts_file = write_facts(work.scratch / "newcomers.tsv", rest + more)
            run("kgtrain", "fit", facts_file, "--valid", work.split(FB, "valid"), "--out", path)

    truth = {*train, *valid, *test}

    def measure(name: str, rerank: bool) -> tuple[float, list[float]]:
        reciprocals, seconds = [], []
        with serving(models[name]) as address, kgserve.Client(address) as client:
            for entity in leaving[group::2]:
                given, hidden = halves[entity]
                options: Any = {
                    "rerank": rerank,
                    "facts": given[:1000] if name == "without" else [],
                }
                for fact in hidden[:10]:
                    query = (
                        (entity, fact[1], None) if fact[0] == entity else (None, fact[1], entity)
                    )
                    start = time.perf_counter()
                    client.predict(*query, **options)
                    seconds.append(time.perf_counter() - start)
                    listed = (row[:3] for row in client.predict(*query, k=300, **options))
                    rivals = [other for other in listed if other == fact or other not in truth]
                    reciprocals.append(1 / (1 + rivals.index(fact)) if fact in rivals else 0)
        return statistics.mean(reciprocals), sorted(seconds)

    for rerank in (False, True):
        (ours, seconds), (trained, _) = measure("without", rerank), measure("with", rerank)
        p99 = seconds[len(seconds) * 99 // 100]
        times = f"{duration(statistics.median(seconds))}, p99 {duration(p99)}"
        what = f"{len(seconds):,} questions on unseen entities{', re-ranked' if rerank else ''}"
        yield Row(
            what,
            f"MRR {ours:.3f} in {times}",
            f"trained with their facts {trained:.3f}",
            f"{ours / trained:.0%}",
        )
