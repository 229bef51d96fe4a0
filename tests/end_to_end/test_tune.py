import json
from pathlib import Path

import pytest

from conftest import GEOGRAPHY, LEFT_OUT, run, run_json, version_of


def trials_of(out):
    return [json.loads(line) for line in Path(f"{out}.trials.jsonl").read_text().splitlines()]


def test_tune_keeps_its_best_trial_and_resumes(tmp_path):
    out = tmp_path / "m.kge"
    fixed = "--dim", 16, "--epochs", 3, "--evidence", "false", "--entity-dropout", ".1"

    def tune(seconds, *flags, **expected):
        command = "kgtrain", "tune", GEOGRAPHY, "--out", out, *fixed, "--max-time", seconds
        return run(*command, *flags, **expected)

    tune(0.001)
    assert [trial["outcome"] for trial in trials_of(out)] == ["stopped"]
    assert "--resume" in tune(1, fails=True).stderr
    stopped = trials_of(out), out.stat().st_ino
    tune(0.001, "--resume")
    assert (trials_of(out), out.stat().st_ino) == stopped
    seconds = 1
    while (first := trials_of(out))[0]["outcome"] == "stopped" and seconds < 100:
        tune(seconds := 2 * seconds, "--resume")
    assert (first[0]["outcome"], len(first[0]["settings"])) == ("finished", len(fixed) // 2)
    while len(trials := trials_of(out)) < max(12, len(first) + 1):
        tune(seconds := 2 * seconds, "--resume")
    assert trials[: len(first)] == first
    assert [trial["trial"] for trial in trials] == list(range(1, len(trials) + 1))
    assert len({json.dumps(trial["settings"]) for trial in trials}) == len(trials)

    best = max(trials, key=lambda trial: trial["mrr"])
    assert run_json("kgtrain", "inspect", out)["metrics"]["trial"] == best["trial"]
    run("kgtrain", "fit", GEOGRAPHY, "--config", f"{out}.toml", "--out", tmp_path / "again.kge")
    again = run_json("kgtrain", "inspect", tmp_path / "again.kge")
    assert again["metrics"]["valid_mrr"] >= best["mrr"] - 0.05
    assert "other input or settings" in tune(1, "--resume", "--seed", 1, fails=True).stderr


def test_a_preset_is_a_config_file(tmp_path):
    names = [line.split()[0] for line in run("kgtrain", "presets").stdout.splitlines()]
    assert "distmult-fb15k-237" in names
    brief = "--dim", 8, "--epochs", 1, "--evidence", "false"
    (tmp_path / "a.toml").write_text(run("kgtrain", "presets", "distmult-fb15k-237").stdout)
    for name, flags in (
        ("a", ("--config", tmp_path / "a.toml")),
        ("b", ("--preset", "distmult-fb15k-237")),
    ):
        run("kgtrain", "fit", GEOGRAPHY, "--out", tmp_path / f"{name}.kge", *brief, *flags)
    assert version_of(tmp_path / "a.kge") == version_of(tmp_path / "b.kge")


def test_breakdowns_add_up(model, tmp_path):
    mirrored = "Peru\tcapital\tChile\n"  # Each borders the other.
    trained = "Zürich\tcity_in\tSwitzerland\n"
    (tmp_path / "test.tsv").write_text(f"Uruguay\tlanguage\tSpanish\n{mirrored}{trained}")
    result = run_json("kgtrain", "eval", model, tmp_path / "test.tsv")
    sizes = {kind: group["triples"] for kind, group in result["by_mirror"].items()}
    assert sizes == {"new": 1, "mirrored": 1, "trained_on": 1}
    assert "which flatter it: 1" in run("kgtrain", "eval", model, tmp_path / "test.tsv").stdout
    categories = {group["relation"]: group["category"] for group in result["by_relation"]}
    assert (categories["capital"], categories["language"][0]) == ("1-1", "N")
    for groups in result["by_relation"], result["by_category"].values():
        for key, whole in ("mrr", result["mrr"]), ("baseline_mrr", result["baseline"]["mrr"]):
            assert sum(group[key] * group["triples"] for group in groups) == pytest.approx(
                3 * whole
            )


def test_auc_pr_over_candidates(model, tmp_path):
    (tmp_path / "test.tsv").write_text("Kenya\tcontinent\tAfrica\n")
    command = "kgtrain", "eval", model, tmp_path / "test.tsv", "--candidates", tmp_path / "list"
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbfAsia\r\nAfrica\r\n\r\nEurope")
    assert run_json(*command)["auc_pr"] == 1
    (tmp_path / "list").write_text("Asia\nAtlantis\n")
    assert "unknown candidate 'Atlantis'" in run(*command, fails=True).stderr


def test_a_report_overwrites_no_data(model):
    assert ".html" in run("kgtrain", "report", model, LEFT_OUT, "--out", model, fails=True).stderr
