"""Imports, against the formulas of the programs that write each layout."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import kgserve
from conftest import GEOGRAPHY, LEFT_OUT, model_names, run, run_json, serving

GAMMA, DIM = 6.0, 4
ENTITIES, RELATIONS = ["007", "NA", '"a b"', "[1,2]", "Zürich"], ["r 0", "1"]
UNIT = np.pi * DIM / (GAMMA + 2)


def halves(x):
    return x[:DIM] + 1j * x[DIM:]


# Entity width, relation width, and the score less gamma.
FORMULAS = {
    "TransE_l1": (DIM, DIM, lambda h, r, t: -abs(h + r - t).sum()),
    "TransE_l2": (DIM, DIM, lambda h, r, t: -np.linalg.norm(h + r - t)),
    "DistMult": (DIM, DIM, lambda h, r, t: (h * r * t).sum()),
    "ComplEx": (
        2 * DIM,
        2 * DIM,
        lambda h, r, t: (halves(h) * halves(r) * halves(t).conj()).real.sum(),
    ),
    "RotatE": (
        2 * DIM,
        DIM,
        lambda h, r, t: -abs(halves(h) * np.exp(1j * r * UNIT) - halves(t)).sum(),
    ),
    "pRotatE": (
        DIM,
        DIM,
        lambda h, r, t: -abs(np.sin((h + r - t) * UNIT)).sum() * (GAMMA + 2) / DIM / 2,
    ),
    "RESCAL": (DIM, DIM * DIM, lambda h, r, t: h @ r.reshape(DIM, DIM) @ t),
    "SimplE": (
        2 * DIM,
        2 * DIM,
        lambda h, r, t: (h[:DIM] * r[:DIM] * t[DIM:] + t[:DIM] * r[DIM:] * h[DIM:]).sum() / 2,
    ),
}


def tables(name):
    rng = np.random.default_rng(0)
    return [
        rng.normal(size=(len(labels), width))
        for labels, width in zip((ENTITIES, RELATIONS), FORMULAS[name], strict=False)
    ]


def check_scores(model, name):
    entities, relations = tables(name)
    ids = list(np.ndindex(len(ENTITIES), len(RELATIONS), len(ENTITIES)))
    with serving(model) as address, kgserve.Client(address) as client:
        verdicts = client.score_many((ENTITIES[h], RELATIONS[r], ENTITIES[t]) for h, r, t in ids)
        ours = [verdict.score for verdict in verdicts]
    theirs = [FORMULAS[name][2](entities[h], relations[r], entities[t]) for h, r, t in ids]
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("layout", "called", "name"),
    [
        *(("dglke", name, name) for name in FORMULAS if name != "pRotatE"),
        ("dglke", "TransE", "TransE_l2"),
        ("rotate", "TransE", "TransE_l1"),
        ("rotate", "RotatE", "RotatE"),
        ("rotate", "pRotatE", "pRotatE"),
    ],
)
def test_saved_models_keep_their_scores(layout, called, name, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    dgl = layout == "dglke"
    files = ("g_M_entity", "g_M_relation") if dgl else ("entity_embedding", "relation_embedding")
    for file, table in zip(files, tables(name), strict=True):
        np.save(tmp_path / file, table.astype("f4"))
    (data / "entities.tsv").write_text("".join(f"{i},{e}\n" for i, e in enumerate(ENTITIES)))
    (data / "relations.dict").write_text("1\t1\nr 0\t0\n" if dgl else "1\t1\n0\tr 0\n")
    config = {"model_name" if dgl else "model": called, "gamma": GAMMA, "data_path": str(data)}
    (tmp_path / "config.json").write_text(json.dumps(config))
    run("kgtrain", "import", tmp_path, "--from", layout, "--out", tmp_path / "m.kge")
    check_scores(tmp_path / "m.kge", name)


@pytest.fixture
def rotations(tmp_path):
    entities, relations = tables("RotatE")
    np.save(tmp_path / "entities", np.asfortranarray(entities))
    np.save(tmp_path / "relations", np.exp(1j * relations * UNIT))
    (tmp_path / "entities.txt").write_bytes("\ufeff".encode() + "\r\n".join(ENTITIES).encode())
    (tmp_path / "relations.txt").write_text("\n".join(RELATIONS) + "\n\n")
    return "kgtrain", "import", tmp_path, "--from", "npy", "--out", tmp_path / "m.kge"


def test_arrays_may_be_double_complex_or_by_column(rotations, tmp_path):
    run(*rotations, "--model", "RotatE")
    check_scores(tmp_path / "m.kge", "RotatE")
    assert run_json("kgctl", "similar", "[1,2]", "--local", tmp_path / "m.kge")["neighbours"]


def test_a_folder_that_does_not_fit_is_refused(rotations, tmp_path):
    def error():
        return run(*rotations, "--model", "rotate", fails=True).stderr

    assert "name it with --model" in run(*rotations, fails=True).stderr
    np.save(tmp_path / "relations", np.ones((4, DIM)))
    assert '"reciprocal": true' in error()
    np.save(tmp_path / "relations", np.full((2, DIM), np.nan))
    assert "NaN" in error()
    np.save(tmp_path / "relations", np.array([[{}]]), allow_pickle=True)
    assert "want a matrix of float32" in error()
    (tmp_path / "entities.npy").write_bytes((tmp_path / "entities.npy").read_bytes()[:-1])
    assert "entities.npy: the file's length" in error()
    assert not (tmp_path / "m.kge").exists()


@pytest.mark.parametrize("name", model_names())
def test_an_export_imports_to_the_same_weights(name, tmp_path):
    old, new, folder = tmp_path / "old.kge", tmp_path / "new.kge", tmp_path / "npy"
    run("kgtrain", "fit", GEOGRAPHY, "--out", old, "--model", name, "--dim", 16, "--epochs", 1)
    run("kgtrain", "export", old, "--out", folder)
    assert "has files in it" in run("kgtrain", "export", old, "--out", folder, fails=True).stderr
    run("kgtrain", "import", folder, "--from", "npy", "--train", GEOGRAPHY, "--out", new)
    np.testing.assert_array_equal(np.load(folder / "entities.npy"), load_file(old)["entities"])
    assert run_json("kgtrain", "eval", new, LEFT_OUT) == run_json("kgtrain", "eval", old, LEFT_OUT)


def test_an_import_calibrates_only_on_unseen_facts_and_trains_on(tmp_path):
    run("kgtrain", "split", GEOGRAPHY, "--out", tmp_path / "s", "--valid", 0.15, "--test", 0)
    train, valid, out = tmp_path / "s/train.tsv", tmp_path / "s/valid.tsv", tmp_path / "m.kge"
    run("kgtrain", "fit", train, "--valid", valid, "--out", out)
    run("kgtrain", "export", out, "--out", tmp_path / "npy")
    command = "kgtrain", "import", tmp_path / "npy", "--from", "npy", "--train", train, "--out", out
    assert "trained on too" in run(*command, "--valid", train).stderr
    assert not run_json("kgtrain", "inspect", out)["calibrated"]
    run(*command, "--valid", valid)
    assert run_json("kgtrain", "inspect", out)["calibrated"]
    run("kgtrain", "fit", train, "--valid", valid, "--from", out, "--out", out, "--epochs", 1)
    assert run_json("kgtrain", "inspect", out)["metrics"]["valid_mrr"] > 0.3
