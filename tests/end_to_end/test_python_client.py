import asyncio
import itertools
import socket
import subprocess

import grpc
import pandas as pd
import pytest
from safetensors.numpy import load_file

import kgserve
from conftest import BIN, GEOGRAPHY, run_json

FACTS = [tuple(line.split("\t")) for line in GEOGRAPHY.read_text().splitlines()]


@pytest.fixture
def client(address):
    with kgserve.Client(address) as client:
        yield client


def test_answers_are_kgctls_and_drop_into_pandas(client, address):
    frame = pd.DataFrame(client.predict("Uruguay", "language", k=3))
    theirs = run_json("kgctl", "predict", "Uruguay", "language", "?", "-k", 3, "--server", address)
    for ours, field in [("tail", "label"), ("score", "score"), ("confidence", "confidence")]:
        assert list(frame[ours]) == pytest.approx([p[field] for p in theirs["predictions"]])
    assert list(frame["head"]) == ["Uruguay"] * 3
    assert client.predict("Bern", None, "Switzerland", include_known=True)[0].relation == "city_in"


def test_bulk_calls_are_split_to_fit_and_keep_their_order(client):
    queries = [(head, relation, None) for head, relation, _ in FACTS[:40]]
    results = list(client.predict_many(queries, k=100_000))  # Four times the limit of one batch.
    assert [(answers[0].head, answers[0].relation, None) for answers in results] == queries
    verdicts = pd.DataFrame(client.score_many(pd.DataFrame(FACTS * 10)))
    assert list(verdicts["tail"]) == [tail for *_, tail in FACTS * 10] and verdicts.known.all()
    endless = client.predict_many(itertools.cycle(queries))
    assert next(endless) == client.predict(*queries[0])


def test_a_dataframe_is_read_by_its_names_and_its_gaps(client):
    queries = [("Peru", "language", None), (None, "language", "Spanish")]
    frame = pd.DataFrame(queries, columns=["Head", "relation", "tail"]).assign(note=1).iloc[:, ::-1]
    assert list(client.predict_many(frame)) == [client.predict(*query) for query in queries]
    frame = pd.DataFrame([("Lima", "capital", "Peru")], columns=["object", "predicate", "subject"])
    assert next(client.score_many(frame)).known
    with pytest.raises(ValueError, match="want the columns"):
        list(client.score_many(frame.assign(source="an atlas")))
    with pytest.raises(ValueError, match="want the columns"):
        list(client.score_many(pd.DataFrame(FACTS, columns=["tail", "verb", "other"])))
    with pytest.raises(TypeError, match="dtype=str"):
        list(client.score_many([(7, "borders", "Peru")]))


def test_what_predict_never_lists_is_not_plausible(client):
    (verdict,) = client.score_many([("Peru", "borders", "Peru")])
    assert (verdict.plausibility, verdict.plausible) == (0, False)


def test_errors_are_raised_or_kept_in_place(client):
    queries = [("Peru", "borders", None), ("peru", "borders", None)]
    with pytest.raises(kgserve.NotFoundError, match="did you mean 'Peru'"):
        list(client.predict_many(queries))
    good, bad = client.predict_many(queries, strict=False)
    assert (len(good), bad.code) == (10, grpc.StatusCode.NOT_FOUND)
    with pytest.raises(kgserve.Error, match="the limit is"):
        client.predict("Peru", "borders", k=10**6)
    with pytest.raises(ValueError, match="empty"):
        client.predict("Peru", "borders", candidates=[])
    with pytest.raises(TypeError, match="one string"):
        client.predict("Peru", "borders", candidates="Chile")


def test_the_other_calls(client, model):
    assert client.lookup("züri")[0].label == "Zürich"
    assert client.lookup(kind="relation")[0].size > 100
    assert len(client.similar("Peru", k=4)) == 4
    assert client.embeddings(["Aarhus"])[0] == load_file(model)["entities"][0].tolist()
    assert client.models()[0].calibrated
    facts = list(client.discover(["language"], limit=5))
    assert [fact.relation for fact in facts] == ["language"] * 5
    assert sorted(facts, key=lambda fact: -fact.confidence) == facts


def test_asyncio_gives_the_same(client, address):
    queries = [(None, relation, tail) for _, relation, tail in FACTS[:200]]

    async def ask():
        async with kgserve.AsyncClient(address) as other:
            with pytest.raises(kgserve.NotFoundError):
                await other.similar("Atlantis")
            return (
                [answers async for answers in other.predict_many(queries)],
                [fact async for fact in other.discover()],
                await other.score(*FACTS[0]),
                await other.embeddings(["borders"], kind="relation"),
            )

    assert asyncio.run(ask()) == (
        list(client.predict_many(queries)),
        list(client.discover()),
        client.score(*FACTS[0]),
        client.embeddings(["borders"], kind="relation"),
    )


def test_a_call_has_a_deadline_and_outlasts_a_restart(model):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(kgserve.Error) as caught:
            kgserve.Client(address, timeout=0.2).models()
        assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
    with pytest.raises(kgserve.Error) as caught:
        kgserve.Client(address, attempts=1).models()
    assert caught.value.code == grpc.StatusCode.UNAVAILABLE
    with subprocess.Popen([BIN / "kgserve", model, "--listen", address]) as daemon:
        try:
            assert kgserve.Client(address).models()[0].name == "geography"
        finally:
            daemon.terminate()
