"""Results on public graphs. docs/benchmarks.md says how to lay them out."""

import os
from pathlib import Path

import pytest

from conftest import model_names, run, run_json

DATA = os.environ.get("KGSERVE_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="KGSERVE_DATA does not name a folder of graphs")


def mrr_by_default(graph, model, out):
    folder = Path(DATA, graph)
    files = folder / "train.tsv.gz", "--valid", folder / "valid.tsv.gz"
    run("kgtrain", "fit", *files, "--out", out, "--model", model)
    return run_json("kgtrain", "eval", out, folder / "test.tsv.gz")["mrr"]


@pytest.mark.parametrize(
    ("graph", "least"), [("fb15k-237", 0.345), ("wn18rr", 0.47), ("umls", 0.9)]
)
def test_the_default_model(graph, least, tmp_path):
    assert mrr_by_default(graph, "complex", tmp_path / "m.kge") >= least


@pytest.mark.parametrize("model", model_names())
def test_every_model_is_decent_by_default(model, tmp_path):
    assert mrr_by_default("umls", model, tmp_path / "m.kge") >= 0.7


@pytest.mark.parametrize("graph", ["wn18", "fb15k"])
def test_mined_rules_have_the_published_confidences(graph):
    def parse(text):
        return {rule: float(value) for rule, value in map(str.split, text.splitlines())}

    published = parse(Path(DATA, graph, "entailments.txt").read_text())
    if graph == "wn18":  # The file lost this rule's sign.
        published["-_also_see,_also_see"] = published.pop("_also_see,_also_see")
    mined = parse(run("kgtrain", "rules", Path(DATA, graph, "train.tsv.gz")).stdout)
    assert {rule: mined.get(rule) for rule in published} == pytest.approx(published, abs=1e-6)
