"""Training on several ranks, under a real mpirun."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path
from statistics import mean

import pytest

from conftest import BIN, GEOGRAPHY, LEFT_OUT, UNDER_MPI, eventually, run, run_json, version_of

PLAIN = "--evidence", "false", "--threads", 1


@contextlib.contextmanager
def launch(ranks, *args):
    command = map(str, ["mpirun", "-n", ranks, "--bind-to", "none", BIN / "kgtrain", *args])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(command), env=UNDER_MPI, **pipes) as job:
        try:
            yield job
        finally:
            job.terminate()


def fit(ranks, out, *flags, code=0, train=GEOGRAPHY):
    with launch(ranks, "fit", train, "--out", out, *flags) as job:
        log = "".join(job.communicate(timeout=600))
    assert job.returncode == code and "runtime error" not in log, log
    return log


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (2, "--model complex --relation-prediction 0.5 --near-negatives 3"),
        (3, "--model transr --dim 16 --negatives 32"),
        (2, "--model tucker --dim 32 --relation-dim 8"),
        (2, "--model rescal --dim 16 --penalty dura"),
    ],
)
def test_ranks_learn_as_one_process_does_and_write_what_they_validated(ranks, flags, tmp_path):
    flags = *flags.split(), "--candidates", "sampled", "--epochs", 30, *PLAIN
    run("kgtrain", "split", GEOGRAPHY, "--out", tmp_path, "--valid", 0.15)
    train, valid, out = tmp_path / "train.tsv", tmp_path / "valid.tsv", tmp_path / "m.kge"

    def mrr(count, seed):
        log = fit(count, out, "--valid", valid, *flags, "--seed", seed, train=train)
        (reported,) = re.findall(r"^validation MRR (\S+) on", log, re.MULTILINE)
        measured = run_json("kgtrain", "eval", out, valid)["mrr"]
        assert measured == pytest.approx(float(reported), abs=1e-4)
        return measured

    # On a graph this small, two seeds differ by about 0.035.
    alone, together = (mean(mrr(count, seed) for seed in range(3)) for count in (1, ranks))
    assert together >= alone - 0.08


def test_the_model_has_confidence_and_evidence(tmp_path):
    fit(2, tmp_path / "m.kge", "--dim", 32, "--epochs", 20, "--threads", 2)
    result = run_json(
        "kgctl", "predict", "Uruguay", "language", "?", "--rerank", "--local", tmp_path / "m.kge"
    )
    assert result["reranked"] and result["predictions"][0]["confidence"] > 0
    assert run_json("kgtrain", "eval", tmp_path / "m.kge", LEFT_OUT, "--rerank")["mrr"] > 0.5


def test_after_a_lost_rank_a_run_resumes_exactly(tmp_path):
    flags = "--dim", 16, "--epochs", 150, "--patience", 1000, *PLAIN
    fit(2, tmp_path / "unbroken.kge", *flags)
    out = tmp_path / "m.kge"
    with launch(2, "fit", GEOGRAPHY, "--out", out, *flags, "--checkpoint-every", 0.001) as job:
        eventually((tmp_path / "m.kge.checkpoint").exists)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[-1]), signal.SIGKILL)
        job.communicate(timeout=120)
    assert job.returncode != 0 and not out.exists()

    assert "number of ranks" in fit(3, out, *flags, "--resume", code=1)
    # A file that cannot be read just now costs none of the others.
    others = {path: path.read_bytes() for path in tmp_path.glob("m.kge.checkpoint.1[ab]")}
    for path in others:
        path.unlink()
    assert "rank 1" in fit(2, out, *flags, "--resume-if-same", code=1)
    for path, content in others.items():
        path.write_bytes(content)
    assert "resuming at epoch" in fit(2, out, *flags, "--resume")
    assert version_of(out) == version_of(tmp_path / "unbroken.kge")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.kge", "unbroken.kge"]


def test_a_failure_is_told_once_and_ends_every_rank(tmp_path):
    out = tmp_path / "m.kge"
    for flags, cause, code in [
        (("--candidates", "1vsall"), "several ranks need", 1),
        (("--from", out), "need a whole table", 1),
        (("--optimizer", "sgd", "--learning-rate", 1e9), "diverged", 1),
        (("--epochs", 1, "--min-mrr", 0.99, "--max-time", 60), "below --min-mrr", 3),
    ]:
        assert fit(2, out, *flags, *PLAIN, code=code).count(cause) == 1
    assert not out.exists()
