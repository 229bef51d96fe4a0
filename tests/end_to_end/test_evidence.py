import csv
import io
import json

import pytest

import kgserve
from conftest import GEOGRAPHY, LEFT_OUT, ROOT, run, run_json

FACTS = {tuple(line.split("\t")) for line in GEOGRAPHY.read_text().splitlines()}


@pytest.fixture(scope="module")
def client(address):
    with kgserve.Client(address) as client:
        yield client


def test_every_fact_shown_is_in_the_graph(client):
    reasons = client.explain("Kenya", "continent", "Africa", limit=10)
    strengths = [reason.confidence * 0.85 ** len(reason.steps) for reason in reasons]
    assert strengths == sorted(strengths, reverse=True)
    assert reasons[0].confidence == pytest.approx(reasons[0].support / (reasons[0].tested + 5))
    for answers in (
        client.predict(None, "member_of", "ASEAN", rerank=True, explain=3),
        client.discover(limit=150, explain=1),
    ):
        reasons += [reason for answer in answers for reason in answer.reasons]
    assert len(reasons) > 100
    assert {step[:3] for reason in reasons for step in reason.steps} <= FACTS


@pytest.mark.parametrize("rerank", [False, True])
def test_confidence_is_the_same_on_any_list(client, rerank):
    for head, relation, _ in sorted(FACTS)[::20]:
        answers = client.predict(head, relation, k=15, rerank=rerank)
        for one in answers[1::3]:
            (alone,) = client.predict(head, relation, candidates=[one.tail], rerank=rerank)
            assert alone.confidence == pytest.approx(one.confidence, abs=1e-5)


def test_kgctl_explains_in_each_form(address):
    def kgctl(*args, **expected):
        return run("kgctl", *args, "--server", address, **expected).stdout

    path = "Uruguay -borders-> Argentina -language-> Spanish"
    assert path in kgctl("explain", "Uruguay", "language", "Spanish")
    assert "rules find no path" in kgctl("explain", "Spanish", "capital", "euro")
    query = "predict", "Uruguay", "language", "?", "-k", 1, "--rerank", "--explain"
    assert path in kgctl(*query).splitlines()[2]
    (row,) = csv.DictReader(io.StringIO(kgctl(*query, "--csv")))
    assert row["reasons"].startswith(path)
    (row,) = csv.DictReader(io.StringIO(kgctl("discover", "-k", 1, "--explain", "--csv")))
    assert row["head"] in row["reasons"]

    triples = "Uruguay\tlanguage\tSpanish\nUruguay\tlanguage\tKlingon\n"
    triples = "Laos\t\tChile\n" + triples
    lines = kgctl("explain", "--file", "-", "--json", stdin=triples, fails=True).splitlines()
    assert [set(json.loads(line)) >= {"reasons"} for line in lines] == [False, True, False]


def test_an_unseen_entity(address, client, tmp_path):
    facts = [("Utopia", "borders", "Peru"), ("Chile", "borders", "Utopia")]
    assert client.predict("Utopia", "continent", facts=facts)[0].tail == "South America"
    (best, *_) = client.predict("Utopia", "language", facts=facts, explain=1)
    assert (best.tail, best.reasons[0].steps[0][:3] in facts) == ("Spanish", True)
    with pytest.raises(kgserve.NotFoundError):
        client.predict("Utopia", "continent")

    (tmp_path / "facts.csv").write_text("".join(",".join(fact) + "\r\n" for fact in facts))
    flags = "--facts", tmp_path / "facts.csv", "--server", address, "--include-known", "-k", 1000
    answers = run_json("kgctl", "predict", "?", "borders", "Utopia", *flags)["predictions"]
    assert [answer["label"] for answer in answers if answer["known"]] == ["Chile"]
    table = "who,what,whom\n?,borders,Utopia\n"
    from_file = "kgctl", "predict", "--file", "-", "--header", "--json", *flags
    assert json.loads(run(*from_file, stdin=table).stdout)["predictions"] == answers


def test_limits(client):
    for options, cause in [
        ({"explain": 11}, "explain is 11"),
        ({"explain": 1, "k": 1001}, "with explain, k is 1,001"),
        ({"facts": [("x", "borders", "Peru")] * 1001}, "the number of facts"),
    ]:
        with pytest.raises(kgserve.Error, match=cause):
            client.predict("x", "borders", **options)


def test_inspect_and_eval_say_whether_there_is_a_ranker(model):
    summary = run_json("kgtrain", "inspect", model)
    assert summary["reranks"] == summary["metrics"]["rerank"]["kept"] and summary["rules"] > 0
    result = run_json("kgtrain", "eval", model, LEFT_OUT, "--rerank")
    assert result["reranked"] == summary["reranks"]
    assert result["plain_mrr_with_anchor"] == run_json("kgtrain", "eval", model, LEFT_OUT)["mrr"]

    query = (
        "kgctl",
        "predict",
        "Zürich",
        "city_in",
        "?",
        "--local",
        ROOT / "tests/data/format-1.kge",
    )
    assert run_json(*query, "--rerank", "--explain") == run_json(*query)
