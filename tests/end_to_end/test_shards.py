"""Routers and shards, as real processes on loopback."""

import contextlib
import json
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import grpc
import pytest

import kgserve
from conftest import GEOGRAPHY, Daemon, certify, eventually, model_names, run, version_of

QUERY = {"head": "Uruguay", "relation": "language"}
NEWCOMER = [
    {"head": "Atlantis", "relation": "borders", "tail": tail} for tail in ("Chile", "Peru", "Spain")
]
TRIPLE = {**QUERY, "tail": "Spanish"}
PREDICTIONS = [
    {**question, **flags, "rerank": rerank}
    for question in (QUERY, {"relation": "borders", "tail": "Peru"})
    for rerank in (False, True)
    for flags in (
        {},
        {"k": 1000},
        {"include_known": True, "explain": 2},
        {"candidates": ["French", "Chile"]},
        {"type": "A"},
        {"seen_only": True, "exclude_linked": True},
    )
] + [
    {"head": "Lima", "tail": "Peru"},
    {"head": "Atlantis", "relation": "language", "facts": NEWCOMER, "rerank": True},
    {"head": "Nowhere", "relation": "language"},
]
CALLS = [
    *(("Predict", request) for request in PREDICTIONS),
    ("BatchPredict", {"requests": PREDICTIONS}),
    ("Score", {"triples": [TRIPLE, NEWCOMER[0], {**TRIPLE, "tail": "Peru"}]}),
    ("Discover", {"limit": 20, "relations": ["language"], "explain": 1}),
    ("Explain", {"triple": TRIPLE}),
    ("Similar", {"entity": "Peru", "k": 30}),
    ("Similar", {"entity": "Peru", "type": "A"}),
    ("GetEmbeddings", {"labels": ["Peru", "Chile", "Lima", "Peru"]}),
    ("GetEmbeddings", {"labels": ["borders"], "kind": "KIND_RELATION"}),
    ("Lookup", {"prefix": "Pe"}),
]


@pytest.fixture
def start():
    with contextlib.ExitStack() as running:
        yield lambda *args, **options: running.enter_context(Daemon(*args, **options))


def route(start, *shards, flags=()):
    """Each shard is a list of its replicas."""
    addresses = ",".join("+".join(one.address for one in replicas) for replicas in shards)
    return start("--shards", addresses, "--poll", 0.05, *flags)


def answers(daemon, model):
    def ask(method, request):
        if method == "BatchPredict":
            request = {"requests": [{**item, "model": model} for item in request["requests"]]}
        else:
            request = {**request, "model": model}
        return daemon.http(f"/v1/{method}", request)

    return [ask(*call) for call in CALLS]


def equal(method, got, want):
    """To the bit, unless the clock divides a call into steps: a batch's size sways rounding."""
    if got == want or method not in ("BatchPredict", "Discover"):
        return got == want

    def with_near_ties_unordered(message):
        if ranked := message.get("predictions"):
            key = "confidence" if message["reranked"] else "score"
            message["order"] = [one.get(key) for one in ranked]
            ranked.sort(key=lambda one: one["label"])
        return message

    def parse(answer, number):
        hooks = {"parse_float": number, "object_hook": with_near_ties_unordered}
        return answer[0], [json.loads(line, **hooks) for line in answer[1].splitlines()]

    return parse(got, float) == parse(want, lambda text: pytest.approx(float(text), 1e-6, 1e-5))


@contextlib.contextmanager
def under_load(router, outcomes, **options):
    """Two clients that never retry add each answer, or failure, to `outcomes`."""
    stop = threading.Event()

    def ask():
        with kgserve.Client(router.address, attempts=1, **options) as client:
            while not stop.is_set():
                try:
                    outcomes.append(tuple(map(repr, client.predict("Uruguay", "language"))))
                except kgserve.Error as error:
                    outcomes.append(str(error))

    def keep_on():
        before = len(outcomes)
        eventually(lambda: len(outcomes) > before + 50)

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(ask) for _ in range(2)]
        try:
            keep_on()
            yield keep_on
            keep_on()
        finally:
            stop.set()
    assert [client.exception() for client in clients] == [None, None]


def serves(daemon):
    return daemon.call("ListModels")["models"][0]["version"]


def whole_answer(path):
    with Daemon(path) as daemon, kgserve.Client(daemon.address) as client:
        return tuple(map(repr, client.predict("Uruguay", "language")))


def test_every_model_answers_every_call_as_one_server_does(start, tmp_path):
    facts = (line.split("\t") for line in GEOGRAPHY.read_text().splitlines())
    entities = sorted({label for fact in facts for label in fact[::2]})
    (tmp_path / "types").write_text("".join(f"{label}\tA\n" for label in entities[::3]))

    def fit(name):
        flags = "--model", name, "--dim", 16, "--epochs", 4, "--entity-types", tmp_path / "types"
        run("kgtrain", "fit", GEOGRAPHY, "--out", tmp_path / f"{name}.kge", *flags, "--threads", 1)

    def for_each_model(do):
        with ThreadPoolExecutor(2) as threads:
            return dict(zip(names, threads.map(do, names), strict=True))

    names = model_names()
    for_each_model(fit)
    single = start(tmp_path)
    assert all(info["reranks"] for info in single.call("ListModels")["models"])
    expected = for_each_model(partial(answers, single))
    assert [status for status, _ in expected["complex"]].count(200) == len(CALLS) - 1

    for count in 1, 2, 4:
        shards = [[start(tmp_path, "--shard", f"{i}/{count}")] for i in reversed(range(count))]
        router = route(start, *shards)
        for name, routed in for_each_model(partial(answers, router)).items():
            for call, got, want in zip(CALLS, routed, expected[name], strict=True):
                assert equal(call[0], got, want), (count, name, call, got, want)


def test_shards_search_their_parts_of_an_index(start, tmp_path):
    facts = (
        f"e{i}\tr\te{i // 100 * 100 + j}\n" for i in range(20_000) for j in (i % 7, i % 11 + 7)
    )
    (tmp_path / "facts").write_text("".join(facts))
    path = tmp_path / "m.kge"
    flags = "--epochs", 2, "--dim", 32, "--negatives", 128, "--evidence", "false"
    run("kgtrain", "fit", tmp_path / "facts", "--out", path, *flags)
    run("kgtrain", "index", path)
    router = route(start, *([start(path, "--shard", f"{i}/2")] for i in range(2)))

    def found(search):
        requests = [{"head": f"e{i}", "relation": "r", "search": search} for i in range(100)]
        responses = [
            r["response"] for r in router.call("BatchPredict", requests=requests)["results"]
        ]
        pairs = {(i, p["label"]) for i, r in enumerate(responses) for p in r["predictions"]}
        return pairs, all(response["exact"] for response in responses)

    (truth, exact), (near, also_exact) = found("SEARCH_EXACT"), found("SEARCH_APPROXIMATE")
    assert exact and not also_exact
    assert len(truth & near) >= 0.9 * len(truth)


def test_a_rollout_loses_no_call_and_mixes_no_versions(start, model, other_model, tmp_path):
    paths = [tmp_path / str(replica) / "m.kge" for replica in range(4)]
    for path in paths:
        path.parent.mkdir()
        shutil.copy(model, path)
    flags = "--poll", 0.05, "--keep-old", 2
    replicas = [start(path, "--shard", f"{i // 2}/2", *flags) for i, path in enumerate(paths)]
    router, outcomes = route(start, replicas[:2], replicas[2:]), []
    old, new = version_of(model), version_of(other_model)

    def upgrade(replica):
        shutil.copy(other_model, tmp_path / "staged")
        (tmp_path / "staged").replace(paths[replica])
        eventually(lambda: serves(replicas[replica]) == new)

    with under_load(router, outcomes) as keep_on:
        upgrade(0)
        upgrade(1)
        keep_on()
    time.sleep(3)  # Longer than --keep-old, with no calls.
    with under_load(router, outcomes) as keep_on:
        assert serves(router) == old
        upgrade(2)
        eventually(lambda: serves(router) == new)
        keep_on()
        upgrade(3)
        eventually(lambda: all(f"unloaded version {old}" in one.log() for one in replicas))
    assert set(outcomes) == {whole_answer(path) for path in (model, other_model)}
    assert router.metric("kgserve_reloads_total") == 2


def test_a_rollout_by_restarts_and_a_partial_rollback(start, model, other_model, tmp_path):
    path = shutil.copy(other_model, tmp_path)
    old = [start(model, "--shard", f"{i}/2") for i in range(2)]
    lagging = [start(model, "--shard", f"{i}/2") for i in range(2)]
    router, outcomes = route(start, *zip(old, lagging, strict=True)), []
    with under_load(router, outcomes):
        for i, replica in enumerate(old):
            replica.kill()
            new = start(path, "--shard", f"{i}/2", "--poll", 0, listen=replica.address)
        eventually(lambda: serves(router) == version_of(other_model))

        Path(path).write_bytes(b"damaged")
        new.process.send_signal(signal.SIGHUP)
        eventually(lambda: "shard 1" in str(router.call("ListModels")["failures"]))
        shutil.copy(model, path)
        new.process.send_signal(signal.SIGHUP)
        eventually(lambda: serves(router) == version_of(model))
        time.sleep(1)  # Many polls, which meet replicas on both versions.
    assert router.metric("kgserve_reloads_total") == 3
    assert set(outcomes) == {whole_answer(one) for one in (model, other_model)}


def test_replicas_cover_for_one_that_is_killed_stopped_or_hung(start, model):
    first = [start(model, "--shard", "0/2") for _ in range(3)]
    second = [start(model, "--shard", "1/2") for _ in range(2)]
    router, outcomes = route(start, first, second, flags=("--shard-timeout", 30)), []
    with under_load(router, outcomes) as keep_on:
        first[0].kill()
        keep_on()
        first[1].process.terminate()
        first[1].process.wait()
        second[0].freeze()
        try:
            keep_on()
        finally:
            second[0].kill()
    assert set(outcomes) == {whole_answer(model)}


def test_a_shard_that_hangs_or_is_missing_fails_calls_until_it_is_back(start, model):
    shards = [start(model, "--shard", f"{i}/2") for i in range(2)]
    router = route(start, shards[:1], shards[1:], flags=("--shard-timeout", 1.5))

    def code_of(timeout):
        with kgserve.Client(router.address, attempts=1, timeout=timeout) as client:
            try:
                client.predict("Uruguay", "language")
            except kgserve.Error as error:
                return error.code
        return grpc.StatusCode.OK

    shards[1].freeze()
    try:
        assert code_of(0.3) == grpc.StatusCode.DEADLINE_EXCEEDED
        assert code_of(60) == grpc.StatusCode.UNAVAILABLE
        eventually(lambda: router.metric("kgserve_open_calls") == 0)
    finally:
        shards[1].kill()
    for method, request in ("BatchPredict", {"requests": [QUERY]}), ("Similar", {"entity": "Peru"}):
        status, text = router.http(f"/v1/{method}", request)
        assert status == 503 and shards[1].address in text
    assert shards[1].address in json.dumps(
        eventually(lambda: router.call("ListModels")["failures"])
    )
    start(model, "--shard", "1/2", listen=shards[1].address)
    eventually(lambda: code_of(60) == grpc.StatusCode.OK)


def test_tls_and_tokens_reach_the_shards(start, model, tmp_path):
    for authority in "ca", "other-ca":
        certify(tmp_path, authority)
    certify(tmp_path, "own", "ca")
    for name, tokens in ("shard", "new\n"), ("router", "old\nnew\n"), ("wrong", "old\n"):
        (tmp_path / name).write_text(tokens)
    keys = "--tls-cert", tmp_path / "own.crt", "--tls-key", tmp_path / "own.key"
    authority = tmp_path / "ca.crt"
    shard = start(
        model, "--shard", "0/1", *keys, "--tls-client-ca", authority, "--tokens", tmp_path / "shard"
    )
    base = "--shards", shard.address, "--listen", "127.0.0.1:0"
    trusting = "--shard-ca", authority
    tokens = "--tokens", tmp_path / "router"

    router = route(
        start, [shard], flags=(*keys, *trusting, *tokens, "--shard-name", "kgserve.test")
    )
    with kgserve.Client(router.address, tls_ca=authority, token="old") as client:
        assert client.predict("Uruguay", "language")
    for flags, cause in [
        ((*keys, *trusting, "--tokens", tmp_path / "wrong"), "token"),
        ((*trusting, *tokens), "certificate"),
    ]:
        assert cause in run("kgserve", *base, *flags, fails=True).stderr
    for flags in (
        ("--shard-ca", tmp_path / "other-ca.crt"),
        (*trusting, "--shard-name", "other.test"),
    ):
        distrustful = start("--shards", shard.address, *keys, *tokens, *flags, ready=False)
        eventually(lambda daemon=distrustful: "not loaded" in daemon.log())
        assert "version" not in distrustful.log()


def test_mistakes_are_named(start, model):
    shard, whole = start(model, "--shard", "0/2"), start(model)
    assert "ask a router" in shard.http("/v1/Predict", QUERY)[1]
    assert shard.http("/v1/ReadFile", {})[0] == 404
    for flags, cause in [
        (("--shards", shard.address), "is shard 0/2"),
        (("--shards", f"{shard.address},{shard.address}"), "both shard 0/2"),
        (("--shards", whole.address), "--shard I/N"),
        (("--shards", "192.0.2.1:50051"), "--shard-ca"),
        (("--shards", "localhost:1+localhost:2"), "IP:PORT"),
        ((model, "--shard", "0/100000"), "too few"),
    ]:
        assert cause in run("kgserve", *flags, "--listen", "127.0.0.1:0", fails=True).stderr
    assert "from 0" in run("kgserve", model, "--shard", "2/2", fails=105).stderr
