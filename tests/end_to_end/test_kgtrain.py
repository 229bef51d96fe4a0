import gzip
import os
import pty
import re
import signal
import subprocess
import time

import numpy as np
import pytest
from safetensors import safe_open

from conftest import BIN, GEOGRAPHY, LEFT_OUT, run, run_json


def test_the_example_predicts_what_it_leaves_out(model):
    result = run_json("kgtrain", "eval", model, LEFT_OUT)
    assert result["triples"] == 8
    assert result["tail"]["hits_at_3"] == 1
    assert result["mrr"] > 0.8


def test_validation_facts_are_judged_as_they_were_calibrated(tmp_path):
    run("kgtrain", "split", GEOGRAPHY, "--out", tmp_path, "--valid", 0.2)
    valid, out = tmp_path / "valid.tsv", tmp_path / "m.kge"
    flags = "--dim", 32, "--epochs", 20, "--evidence", "false"
    run("kgtrain", "fit", tmp_path / "train.tsv", "--valid", valid, "--out", out, *flags)
    result = run_json("kgtrain", "eval", out, valid, "--confidence")
    assert list(result["by_mirror"]) == ["validated_on"]
    assert result["confidence_error"]["top_10"] < 0.05


def test_too_few_negatives_are_refused_before_training(tmp_path):
    (tmp_path / "false.tsv").write_text("Peru\tborders\tKenya\nPeru\tborders\tChile\n")
    flags = "--out", tmp_path / "m.kge", "--valid-negatives", tmp_path / "false.tsv"
    log = run("kgtrain", "fit", GEOGRAPHY, *flags, fails=True).stderr
    assert "at least 20 false triples, and has 1 that" in log and "epoch" not in log


def test_no_library_starts_threads_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OMP_DISPLAY_AFFINITY", "true")  # Each OpenMP team then announces itself.
    flags = "--model", "transe", "--dim", 16, "--epochs", 3, "--recall", 0.9
    assert (
        "affinity"
        not in run("kgtrain", "fit", GEOGRAPHY, "--out", tmp_path / "m.kge", *flags).stderr
    )


def test_an_index_that_is_asked_for_is_built_and_inherited(tmp_path):
    out = tmp_path / "m.kge"
    for flags in ("--recall", 0.75, "--dim", 16), ("--from", out):
        run("kgtrain", "fit", GEOGRAPHY, "--out", out, "--epochs", 2, "--evidence", "false", *flags)
        assert run_json("kgtrain", "inspect", out)["index"]["target_recall"] == 0.75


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


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_too_sparse_to_learn_is_called_so(seed, tmp_path):
    noise = np.random.default_rng(seed).integers([100, 3, 100], size=(300, 3))
    (tmp_path / "sparse.tsv").write_text("".join(f"e{h}\tr{r}\te{t}\n" for h, r, t in noise))
    result = run("kgtrain", "fit", tmp_path / "sparse.tsv", "--out", tmp_path / "m.kge")
    assert "does not clearly beat the baseline" in result.stdout and "too sparse" in result.stdout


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
    test.write_text("Uruguay\tSpanish\tlanguage\n")
    assert "columns in another order" in run("kgtrain", "eval", model, test, fails=True).stderr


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
        (["--out", graph], "would overwrite"),
        (["--out", tmp_path / "m.kge", "--dim", "many"], "--dim 'many'"),
        (["--out", tmp_path / "m.kge", "--valid", tmp_path / "absent.tsv"], "absent.tsv"),
    ]:
        errors = run("kgtrain", "fit", graph, *flags, fails=True).stderr
        assert cause in errors and "training" not in errors
    assert list(tmp_path.iterdir()) == [graph]
    assert graph.read_bytes() == GEOGRAPHY.read_bytes()


def test_indexing_follows_a_link_and_takes_only_a_number(model, tmp_path):
    real, link = tmp_path / "v3.kge", tmp_path / "current.kge"
    real.write_bytes(model.read_bytes())
    link.symlink_to(real)
    run("kgtrain", "index", link, "--recall", 0.9)
    assert subprocess.run(
        [BIN / "kgtrain", "index", link, "--recall", "nan"], check=False
    ).returncode
    assert run_json("kgtrain", "inspect", real)["index"]["target_recall"] == 0.9


def test_a_diverging_run_keeps_the_old_model(tmp_path):
    out = tmp_path / "m.kge"
    out.write_text("old")
    result = run("kgtrain", "fit", GEOGRAPHY, "--out", out, "--learning-rate", "1e12", fails=True)
    assert "diverged" in result.stderr and "--learning-rate" in result.stderr
    assert out.read_text() == "old"


def test_a_file_that_is_no_model_is_not_replaced(tmp_path):
    precious = tmp_path / "other.tsv"
    precious.write_text("a\tb\tc\n")
    assert "not a model" in run("kgtrain", "fit", GEOGRAPHY, "--out", precious, fails=True).stderr
    assert precious.read_text() == "a\tb\tc\n"


def test_flags_override_a_config_and_both_are_recorded(tmp_path):
    (tmp_path / "c.toml").write_text('model = "transe"\ndistance = "l2"\ndim = 8\nepochs = 1\n')
    out = tmp_path / "m.kge"
    run("kgtrain", "fit", GEOGRAPHY, "--out", out, "--config", tmp_path / "c.toml", "--dim", 12)
    settings = run_json("kgtrain", "inspect", out)["settings"]
    assert (settings["model"], settings["distance"], settings["dim"]) == ("transe", "l2", 12)


def test_mined_rules_feed_fit(tmp_path):
    rules = run("kgtrain", "rules", GEOGRAPHY, "--min-facts", 10).stdout
    assert rules.startswith("-capital,city_in\t1\n-borders,borders\t0.99")
    (tmp_path / "rules.txt").write_text(rules)
    out = tmp_path / "m.kge"
    flags = "--entailments", tmp_path / "rules.txt", "--constraint", "non-negative"
    run("kgtrain", "fit", GEOGRAPHY, "--out", out, *flags)
    assert run_json("kgtrain", "inspect", out)["settings"]["entailment-weight"] > 0


def test_a_changed_graph_continues_in_place(model, tmp_path):
    out = tmp_path / "m.kge"
    out.write_bytes(model.read_bytes())
    kept = [line for line in GEOGRAPHY.read_text().splitlines() if "Aarhus" not in line]
    (tmp_path / "today.tsv").write_text("\n".join([*kept, "Graz\tcity_in\tAustria"]))
    run("kgtrain", "fit", tmp_path / "today.tsv", "--from", out, "--out", out)
    (tmp_path / "test.tsv").write_text("Graz\tcontinent\tEurope\nAarhus\tcity_in\tDenmark\n")
    result = run_json("kgtrain", "eval", out, tmp_path / "test.tsv")
    assert result["unknown_triples"] == 1
    assert result["tail"]["hits_at_1"] == 0.5


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_file(stop, tmp_path):
    out, checkpoint = tmp_path / "m.kge", tmp_path / "m.kge.checkpoint"
    flags = ["fit", GEOGRAPHY, "--out", out, "--dim", "16", "--epochs", "100", "--patience", "100"]
    flags += ["--evidence", "false"]
    run("kgtrain", *flags)
    unbroken = out.read_bytes()
    out.unlink()

    # Saving at every step keeps the run going for long enough to be stopped.
    with subprocess.Popen([BIN / "kgtrain", *flags, "--checkpoint-every", "0"]) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 1)
    assert not out.exists()
    assert "no .kge files" in run("kgserve", tmp_path, "--listen", "127.0.0.1:0", fails=True).stderr

    assert "resuming" in run("kgtrain", *flags, "--resume").stderr
    assert out.read_bytes() == unbroken
    assert list(tmp_path.iterdir()) == [out]
