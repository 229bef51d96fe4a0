import contextlib
import json
import socket

import pytest

from conftest import Daemon, run, run_json

QUERY = {"head": "Uruguay", "relation": "language", "k": 3}


@pytest.fixture(scope="module")
def daemon(model):
    with Daemon(model, "--allow-host", "Graph.Example.test") as daemon:
        yield daemon


def exchange(daemon, text):
    """All that the server says before it hangs up."""
    port = int(daemon.url.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), timeout=60) as peer:
        peer.sendall(text)
        return peer.makefile("rb").read().decode()


def test_gives_what_grpc_gives(daemon):
    def kgctl(*args):
        return run_json("kgctl", *args, "--server", daemon.address)

    predicted = kgctl("predict", "Uruguay", "language", "?", "-k", 3)
    assert daemon.call("Predict", **QUERY) == predicted
    assert daemon.call("BatchPredict", requests=[QUERY])["results"] == [{"response": predicted}]
    triple = {"head": "Zürich", "relation": "city_in", "tail": "Peru"}
    assert daemon.call("Score", triples=[triple]) == kgctl("score", *triple.values())
    assert daemon.call("Similar", entity="Peru") == kgctl("similar", "Peru")
    assert daemon.call("Lookup", prefix="zür") == kgctl("lookup", "zür")
    assert daemon.call("GetEmbeddings", labels=["Peru"]) == kgctl("embeddings", "Peru")
    assert json.loads(daemon.http("/v1/ListModels")[1]) == kgctl("models")
    stream = run("kgctl", "discover", "-k", 1500, "--json", "--server", daemon.address).stdout
    assert daemon.http("/v1/Discover", {"limit": 1500}) == (200, stream)
    assert len(stream.splitlines()) == 2


def test_large_chunked_and_repeated_requests_share_a_connection(daemon):
    batch = json.dumps({"requests": [QUERY] * 3000}).encode()
    with contextlib.closing(daemon.connect()) as connection:
        for body, headers in (
            (batch, {"Expect": "100-continue"}),
            (iter([batch[:9], batch[9:]]), {}),
        ):
            connection.request("POST", "/v1/BatchPredict", body, headers)
            assert len(json.load(connection.getresponse())["results"]) == 3000
            connection.request("HEAD", "/")
            response = connection.getresponse()
            assert (response.read(), response.will_close) == (b"", False)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/Predict", {**QUERY, "head": "<b>\x1b"}, 404, r"unknown head '<b>\x1b'"),
        ("/v1/Predict", {**QUERY, "model": "other"}, 404, "unknown model 'other'"),
        ("/v1/Predict", {**QUERY, "k": 100_001}, 400, "the limit is 100,000"),
        ("/v1/Predict", {**QUERY, "top": 1}, 400, "top"),
        ("/v1/Predict", b"head=Peru", 400, "not a PredictRequest in JSON"),
        ("/v1/Predict", b'{"head": "\xff"}', 400, "UTF-8"),
        ("/v1/Predict", b"[" * 100_000, 400, "not a PredictRequest in JSON"),
        ("/v1/Score", {"triples": [None, {}]}, 400, "null"),
        ("/v1/Predict", None, 405, "POST"),
        ("/v1/Discover", {"relations": ["x"]}, 404, "unknown relation 'x'"),
        ("/v1/Nothing", {}, 404, "/v1/Predict"),
    ],
    ids=range(11),
)
def test_errors_name_their_cause(daemon, path, body, status, cause):
    got, text = daemon.http(path, body)
    assert got == status
    assert cause in json.loads(text)["error"]["message"]


def test_what_cannot_be_read_is_refused_before_its_body(daemon):
    huge = exchange(daemon, b"POST /v1/Predict HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n")
    assert huge.startswith("HTTP/1.1 413") and "67,108,864" in huge
    assert exchange(daemon, b"\x16\x03\x01 hello\r\n\r\n").startswith("HTTP/1.1 400")


def test_other_origins_cannot_call(daemon):
    own = daemon.url.removeprefix("http://")
    for headers, status in [
        ({"Origin": daemon.url, "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": daemon.url}, 200),
        ({"Host": "kgserve.default.svc:8080"}, 200),
        ({"Host": "graph.example.test"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": f"http://x{own}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        # A name that its owner has pointed at this machine.
        ({"Host": "rebound.test:8080", "Origin": "http://rebound.test:8080"}, 403),
    ]:
        assert daemon.http("/v1/Predict", QUERY, **headers)[0] == status, headers
        assert daemon.http("/metrics", **headers)[0] == status, headers

    inner = b"GET /v1/ListModels HTTP/1.1\r\n\r\n"
    outer = b"POST /v1/Predict HTTP/1.1\r\nOrigin: null\r\nContent-Length: %d\r\n\r\n" % len(inner)
    assert exchange(daemon, outer + inner).count("HTTP/1.1 ") == 1


def test_calls_are_counted(model):
    with Daemon(model) as daemon:
        daemon.call("Predict", **QUERY)
        daemon.http("/v1/Predict", {**QUERY, "head": "Atlantis"})
        run("kgctl", "score", "Peru", "borders", "Chile", "--server", daemon.address)
        for method, code in ("Predict", "OK"), ("Predict", "NOT_FOUND"), ("Score", "OK"):
            assert daemon.metric("kgserve_calls_total", method=method, code=code) == 1
        assert daemon.metric("kgserve_batch_size_count") == 2
        for time in "queue", "compute":
            assert daemon.metric(f"kgserve_{time}_seconds_count") == 3
            assert daemon.metric(f"kgserve_{time}_seconds_sum") > 0
