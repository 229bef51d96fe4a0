"""Quality with default settings on public graphs. docs/benchmarks.md says how to lay them out."""

import os
from pathlib import Path

import pytest

from conftest import run, run_json

DATA = os.environ.get("KGSERVE_DATA")


@pytest.mark.skipif(not DATA, reason="KGSERVE_DATA does not name a folder of public graphs")
@pytest.mark.parametrize(
    ("graph", "model", "least_mrr"),
    [
        ("fb15k-237", "complex", 0.345),
        ("wn18rr", "complex", 0.47),
        ("umls", "complex", 0.9),
        ("umls", "rotate", 0.8),
        ("umls", "transr", 0.8),
        ("umls", "tucker", 0.85),
    ],
)
def test_default_quality(graph, model, least_mrr, tmp_path):
    folder, out = Path(DATA, graph), tmp_path / "m.kge"
    files = folder / "train.tsv.gz", "--valid", folder / "valid.tsv.gz"
    run("kgtrain", "fit", *files, "--out", out, "--model", model)
    assert run_json("kgtrain", "eval", out, folder / "test.tsv.gz")["mrr"] >= least_mrr
