import gzip
import os
import pty
import re
import subprocess

import numpy as np
import pytest
from safetensors import safe_open

from conftest import BIN, GEOGRAPHY, LEFT_OUT, run, run_json


def test_the_example_predicts_what_it_leaves_out(model):
    result = run_json("kgtrain", "eval", model, LEFT_OUT)
    assert result["triples"] == 8
    assert result["tail"]["hits_at_3"] == 1
    assert result["mrr"] > 0.8


def test_fit_reports_beside_a_baseline_and_repeats_itself(model, tmp_path):
    zipped = tmp_path / "geography.tsv.gz"
    zipped.write_bytes(gzip.compress(GEOGRAPHY.read_bytes()))
    result = run("kgtrain", "fit", zipped, "--out", tmp_path / "again.kge")
    assert re.fullmatch(
        r"validation MRR 0\.\d+ on \d+ triples; most-frequent-answer baseline 0\.\d+\n",
        result.stdout,
    )
    assert "\r" not in result.stderr
    assert (tmp_path / "again.kge").read_bytes() == model.read_bytes()


def test_a_terminal_gets_a_progress_bar(tmp_path):
    reader, terminal = pty.openpty()
    command = [BIN / "kgtrain", "fit", GEOGRAPHY, "--out", tmp_path / "m.kge", "--epochs", "5"]
    subprocess.run(command, stderr=terminal, check=True)
    assert re.search(rb"\[[# ]{20}\] epoch .* loss .* valid MRR .* left", os.read(reader, 1 << 16))


def test_a_graph_too_sparse_to_learn_is_called_so(tmp_path):
    rng = np.random.default_rng(0)
    tails = rng.zipf(1.5, size=1500) % 200
    facts = [f"user{i // 2}\tbought{i % 2}\titem{tail}\n" for i, tail in enumerate(tails)]
    (tmp_path / "sparse.tsv").write_text("".join(facts))
    result = run("kgtrain", "fit", tmp_path / "sparse.tsv", "--out", tmp_path / "m.kge")
    assert "too sparse" in result.stdout


def test_eval_counts_unknown_entities(model, tmp_path):
    test = tmp_path / "test.tsv"
    test.write_text(LEFT_OUT.read_text() + "Atlantis\tcontinent\tEurope\n")
    known = run_json("kgtrain", "eval", model, LEFT_OUT)
    result = run_json("kgtrain", "eval", model, test)
    chance = (run_json("kgtrain", "inspect", model)["entities"] + 1) / 2
    assert (result["triples"], result["unknown_triples"]) == (9, 1)
    assert result["without_unknown"]["mrr"] == known["mrr"]
    assert result["mrr"] == pytest.approx((8 * known["mrr"] + 1 / chance) / 9)
    assert "ranked at chance: 1" in run("kgtrain", "eval", model, test).stdout


def test_eval_can_filter_more_facts(model, tmp_path):
    (tmp_path / "wrong.tsv").write_text("Uruguay\tlanguage\tQuechua\n")
    command = "kgtrain", "eval", model, tmp_path / "wrong.tsv"
    plain, filtered = run_json(*command), run_json(*command, "--known", LEFT_OUT)
    assert filtered["tail"]["mean_rank"] == plain["tail"]["mean_rank"] - 1


def test_the_model_is_a_safetensors_file(model):
    summary = run_json("kgtrain", "inspect", model)
    with safe_open(model, "np") as file:
        assert file.metadata()["format_version"] == "1"
        assert file.get_tensor("entities").shape == (summary["entities"], 2 * summary["dim"])

        def labels(name):
            text = file.get_tensor(f"{name}.text").tobytes()
            offsets = file.get_tensor(f"{name}.offsets")
            return [text[a:b].decode() for a, b in zip(offsets, offsets[1:], strict=False)]

        entities, relations = labels("entity_labels"), labels("relation_labels")
        facts = file.get_tensor("facts.train")
    lines = [f"{entities[h]}\t{relations[r]}\t{entities[t]}" for h, r, t in facts]
    assert sorted(lines) == sorted(GEOGRAPHY.read_text().splitlines())
    assert summary["triples"] == len(lines)


def test_mistakes_fail_before_training_and_lose_nothing(tmp_path):
    graph = tmp_path / "graph.tsv"
    graph.write_bytes(GEOGRAPHY.read_bytes())
    for flags, cause in [
        (["--out", tmp_path / "missing/m.kge"], "No such file"),
        (["--out", graph], "would overwrite the input"),
        (["--out", tmp_path / "m.kge", "--dim", "many"], "--dim 'many'"),
        (["--out", tmp_path / "m.kge", "--valid", tmp_path / "absent.tsv"], "absent.tsv"),
    ]:
        errors = run("kgtrain", "fit", graph, *flags, fails=True).stderr
        assert cause in errors and "training" not in errors
    assert list(tmp_path.iterdir()) == [graph]
    assert graph.read_bytes() == GEOGRAPHY.read_bytes()


def test_a_diverging_run_keeps_the_old_model(tmp_path):
    out = tmp_path / "m.kge"
    out.write_text("old")
    result = run("kgtrain", "fit", GEOGRAPHY, "--out", out, "--learning-rate", "1e12", fails=True)
    assert "diverged" in result.stderr and "--learning-rate" in result.stderr
    assert out.read_text() == "old"
