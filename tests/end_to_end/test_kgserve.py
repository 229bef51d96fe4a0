import re
import subprocess

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from conftest import BIN, GEOGRAPHY, ROOT, model_names, run, run_json, serving

BRIEFLY = "--dim", 16, "--epochs", 2, "--evidence", "false"
SERVICE = "kgserve.v1.LinkPrediction"


def test_predicts_both_sides(address, model):
    tails = run_json("kgctl", "predict", "Uruguay", "language", "?", "-k", 3, "--server", address)
    assert tails["exact"] is True
    assert tails["model_version"] == run_json("kgtrain", "inspect", model)["version"]
    assert [answer["known"] for answer in tails["predictions"]] == [False] * 3
    assert tails["predictions"][0]["label"] == "Spanish"

    heads = run("kgctl", "predict", "?", "member_of", "ASEAN", "--server", address).stdout
    assert heads.splitlines()[1].split()[3] == "Laos"


def test_known_facts_come_only_when_asked_for(address):
    command = "kgctl", "predict", "Zürich", "city_in", "?", "--server", address
    assert "Switzerland" not in run(*command).stdout
    best = run_json(*command, "--include-known")["predictions"][0]
    assert (best["label"], best["known"]) == ("Switzerland", True)
    scored = run_json("kgctl", "score", "Zürich", "city_in", "Switzerland", "--server", address)
    (result,) = scored["results"]
    assert (result["score"], result["known"], result["plausible"]) == (best["score"], True, True)


def test_errors_name_their_cause(address):
    for args, cause in [
        (["predict", "Atlantis", "borders", "?"], "unknown head 'Atlantis'"),
        (["score", "Spain", "borders", "\x1b[2J"], r"unknown tail '\x1b[2J'"),
        (["predict", "?", "borders", "?"], "for one of the head"),
        (["predict", "Spain", "borders", "?", "--model", "other"], "unknown model 'other'"),
    ]:
        assert cause in run("kgctl", *args, "--server", address, fails=True).stderr


def test_health_and_reflection(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        for service in ("", SERVICE):
            request = health_pb2.HealthCheckRequest(service=service)
            response = health_pb2_grpc.HealthStub(channel).Check(request, timeout=30)
            assert response.status == response.SERVING
        pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        methods = set(pool.FindServiceByName(SERVICE).methods_by_name)
    assert methods >= {"Predict", "BatchPredict", "Score", "ListModels"}


def test_a_folder_of_every_model(tmp_path):
    names = sorted(model_names())
    for name in names:
        out = tmp_path / f"{name}.kge"
        run("kgtrain", "fit", GEOGRAPHY, "--out", out, "--model", name, *BRIEFLY)
    with serving(tmp_path) as address:
        listed = run_json("kgctl", "models", "--server", address)["models"]
        assert [(info["name"], info["model"]) for info in listed] == [(n, n) for n in names]
        for info in listed:
            flags = "--model", info["name"], "--server", address
            tails = run_json("kgctl", "predict", "Peru", "borders", "?", *flags)["predictions"]
            scored = run_json("kgctl", "score", "Peru", "borders", tails[0]["label"], *flags)
            assert scored["results"][0]["score"] == tails[0]["score"]
            response = run_json("kgctl", "predict", "?", "borders", "Peru", *flags)
            assert (len(response["predictions"]), response["model_version"]) == (
                10,
                info["version"],
            )
    assert (
        f"no answer from {address}"
        in run("kgctl", "models", "--server", address, fails=True).stderr
    )


def test_a_damaged_model_is_refused(model, tmp_path):
    good = model.read_bytes()
    middle = len(good) // 2
    altered = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    for content, cause in [(good[:middle], "truncated"), (altered, "checksum")]:
        (tmp_path / "bad.kge").write_bytes(content)
        result = run("kgserve", tmp_path / "bad.kge", "--listen", "127.0.0.1:0", fails=True)
        assert "bad.kge" in result.stderr and cause in result.stderr


def test_the_demo_gives_the_right_answers():
    demo = subprocess.run(
        [ROOT / "examples/demo.sh", BIN], capture_output=True, text=True, check=True
    )
    firsts = re.findall(r"^ +1 +\S+ +\S+ +(\S+)", demo.stdout, re.MULTILINE)
    assert firsts[:4] == ["Spanish", "euro", "Africa", "Laos"]


def test_a_file_with_names_calibration_and_an_index_still_gives_its_answers():
    flags = "-k", 1, "--type", "city", "--local", ROOT / "tests/data/format-1-full.kge"
    (answer,) = run_json("kgctl", "predict", "e38", "r1", "?", *flags, "--include-known")[
        "predictions"
    ]
    assert (answer["name"], answer["known"]) == ("Bern", True)
    (answer,) = run_json("kgctl", "predict", "e3", "r1", "?", *flags[:2], *flags[4:])["predictions"]
    (result,) = run_json("kgctl", "score", "e3", "r1", answer["label"], *flags[4:])["results"]
    assert (answer["confidence"], result["plausibility"]) == pytest.approx(
        (0.5404, 0.4954), rel=1e-3
    )


def test_a_file_of_format_1_still_gives_its_answers():
    with serving(ROOT / "tests/data/format-1.kge") as address:
        response = run_json(
            "kgctl", "score", "Zürich", "city_in", "Switzerland", "--server", address
        )
    score = pytest.approx(7.88916588, rel=1e-5)
    assert response["results"] == [{"score": score, "known": True}]
