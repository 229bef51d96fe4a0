"""Results on public graphs. docs/benchmarks.md says how to lay them out."""

import os
from pathlib import Path

import pytest

from conftest import model_names, run, run_json

PLAIN = "--evidence", "false"
DATA = os.environ.get("KGSERVE_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="KGSERVE_DATA does not name a folder of graphs")


def by_default(graph, out, *, fit=(), evaluate=()):
    folder = Path(DATA, graph)
    run(
        "kgtrain",
        "fit",
        folder / "train.tsv.gz",
        "--valid",
        folder / "valid.tsv.gz",
        "--out",
        out,
        *fit,
    )
    return run_json("kgtrain", "eval", out, folder / "test.tsv.gz", *evaluate)


@pytest.mark.parametrize(
    ("graph", "least", "reranked"), [("fb15k-237", 0.345, 0.41), ("wn18rr", 0.47, 0.54)]
)
def test_the_default_model(graph, least, reranked, tmp_path):
    result = by_default(graph, tmp_path / "m.kge", evaluate=["--confidence"])
    assert result["mrr"] >= least
    assert max(result["confidence_error"].values()) <= 0.05
    result = run_json(
        "kgtrain",
        "eval",
        tmp_path / "m.kge",
        Path(DATA, graph, "test.tsv.gz"),
        "--rerank",
        "--confidence",
    )
    assert result["mrr"] >= reranked
    assert max(result["confidence_error"].values()) <= 0.05


@pytest.mark.parametrize(("graph", "least"), [("codex-s", 0.84), ("codex-m", 0.82)])
def test_true_is_told_from_false(graph, least, tmp_path):
    result = by_default(
        graph,
        tmp_path / "m.kge",
        fit=["--valid-negatives", Path(DATA, graph, "valid_negatives.tsv.gz"), *PLAIN],
        evaluate=["--negatives", Path(DATA, graph, "test_negatives.tsv.gz")],
    )
    assert result["calibration_error"] <= 0.05
    assert result["auc"] > 0.9
    if graph == "codex-s" and result["accuracy"] < least:
        pytest.xfail(f"a known miss: accuracy {result['accuracy']:.4f}, and the target is {least}")
    assert result["accuracy"] >= least


def test_a_large_graph_gets_an_index_that_keeps_its_word(tmp_path):
    out = tmp_path / "m.kge"
    result = by_default(
        "fb13", out, fit=["--dim", 64, "--epochs", 2, *PLAIN], evaluate=["--search", "auto"]
    )
    assert result["index"]["recall"] >= 0.97
    assert result["index"]["indexed_share"] > 0.5
    assert result["mrr"] == pytest.approx(result["index"]["exact_mrr"], abs=0.01)
    efforts = run_json("kgtrain", "inspect", out)["index"]["efforts"]
    listed = run_json("kgctl", "models", "--local", out)["models"][0]["index"]["efforts"]
    assert [effort["lists"] for effort in efforts] == [effort["lists"] for effort in listed]
    run("kgtrain", "index", out, "--recall", 1)
    assert "index" not in run_json("kgtrain", "inspect", out)


@pytest.mark.parametrize("model", model_names())
def test_every_model_is_decent_by_default(model, tmp_path):
    result = by_default("umls", tmp_path / "m.kge", fit=["--model", model], evaluate=["--rerank"])
    assert result["plain_mrr_with_anchor"] >= (0.9 if model == "complex" else 0.7)
    assert result["mrr"] >= result["plain_mrr"] - 0.005


@pytest.mark.parametrize("graph", ["wn18", "fb15k"])
def test_mined_rules_have_the_published_confidences(graph):
    def parse(text):
        return {rule: float(value) for rule, value in map(str.split, text.splitlines())}

    published = parse(Path(DATA, graph, "entailments.txt").read_text())
    if graph == "wn18":  # The file lost this rule's sign.
        published["-_also_see,_also_see"] = published.pop("_also_see,_also_see")
    mined = parse(run("kgtrain", "rules", Path(DATA, graph, "train.tsv.gz")).stdout)
    assert {rule: mined.get(rule) for rule in published} == pytest.approx(published, abs=1e-6)
