import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("KGSERVE_BIN", ROOT / "build/bin"))
GEOGRAPHY = ROOT / "examples/geography.tsv"
LEFT_OUT = ROOT / "examples/geography-left-out.tsv"


def run(program, *args, fails=False, stdin=""):
    """Runs one of the programs, and checks that it ended as expected and did not crash."""
    result = subprocess.run(
        [BIN / program, *map(str, args)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert result.returncode == (1 if fails else 0), result.stderr
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
    return result


def run_json(program, *args):
    return json.loads(run(program, *args, "--json").stdout)


def model_names():
    return re.search(r"--model (\S+)", run("kgtrain", "fit", "--help").stdout)[1].split("|")


@contextlib.contextmanager
def serving(*paths):
    """Yields the address of a daemon, which must stop cleanly on SIGTERM."""
    command = [BIN / "kgserve", *paths, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            yield daemon.stdout.readline().removeprefix("listening on ").strip()
        finally:
            daemon.terminate()
        assert daemon.wait(timeout=30) == 0


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "geography.kge"
    run("kgtrain", "fit", GEOGRAPHY, "--out", path)
    return path


@pytest.fixture(scope="module")
def address(model):
    with serving(model) as address:
        yield address
