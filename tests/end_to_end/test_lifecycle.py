"""Starting, reloading, overload and stopping, against the real daemon."""

import json
import os
import resource
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import kgserve
from conftest import GEOGRAPHY, Daemon, eventually, run, run_json, version_of

QUERY = {"head": "Uruguay", "relation": "language"}


@pytest.fixture(scope="module")
def slow_model(tmp_path_factory):
    """Discovery over it takes many seconds."""
    folder = tmp_path_factory.mktemp("slow")
    facts = (f"e{i}\tr{i % 2}\te{i * 7919 % 40_000}\n" for i in range(40_000))
    (folder / "facts.tsv").write_text("".join(facts))
    (folder / "valid.tsv").write_text("e1\tr0\te2\n")
    flags = "--model", "kg2e", "--dim", 16, "--max-time", 0.01, "--valid", folder / "valid.tsv"
    flags += "--evidence", "false"
    run("kgtrain", "fit", folder / "facts.tsv", "--out", folder / "slow.kge", *flags)
    return folder / "slow.kge"


def served(daemon):
    return daemon.call("Predict", **QUERY)["model_version"]


def test_sighup_reloads_and_a_failure_shows_everywhere(model, other_model, tmp_path):
    path = tmp_path / 'a "b"\n.kge'
    shutil.copy(model, path)
    with Daemon(tmp_path, "--poll", 0, "--log-json") as daemon:
        path.write_bytes(other_model.read_bytes()[:5000])
        daemon.process.send_signal(signal.SIGHUP)
        (failure,) = eventually(lambda: daemon.call("ListModels")["failures"])
        assert "truncated" in failure["message"]
        assert "truncated" in run("kgctl", "models", "--server", daemon.address).stderr
        with kgserve.Client(daemon.address) as client:
            assert "truncated" in client.models()[0].reload_failure
        last = json.loads(daemon.log().splitlines()[-1])
        assert last["level"] == "error" and "truncated" in last["message"]
        assert daemon.metric("kgserve_reload_failures_total") == 1
        assert daemon.metric("kgserve_model_failing", model=r'a "b"\x0a') == 1
        assert (daemon.http("/readyz")[0], served(daemon)) == (200, version_of(model))

        shutil.copy(other_model, path)
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: not daemon.call("ListModels")["failures"])
        assert daemon.metric("kgserve_model_info", version=served(daemon)) == 1
        assert served(daemon) == version_of(other_model)
        assert 0 <= daemon.metric("kgserve_model_age_seconds") < 600


def test_it_is_not_ready_until_its_models_are(model, tmp_path):
    assert "no .kge files" in run("kgserve", tmp_path, "--listen", "127.0.0.1:0", fails=True).stderr
    with Daemon(tmp_path, "--wait", "--poll", 0.02, ready=False) as daemon:
        assert (daemon.http("/healthz")[0], daemon.http("/readyz")[0]) == (200, 503)
        assert daemon.http("/v1/Predict", QUERY)[0] == 503
        shutil.copy(model, tmp_path)
        daemon.await_ready()
        assert (daemon.http("/readyz")[0], served(daemon)) == (200, version_of(model))


def test_publishing_has_a_floor_and_a_way_back(tmp_path):
    out = tmp_path / "m.kge"

    def fit(*flags, **expected):
        usual = "--out", out, "--dim", 16, "--epochs", 10, "--evidence", "false", "--keep-previous"
        return run("kgtrain", "fit", GEOGRAPHY, *usual, *flags, **expected)

    fit("--min-mrr", 0.05)
    out.chmod(0o600)
    owner = (1234, 1234) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(out, *owner)
    first = version_of(out)
    assert "below --min-mrr" in fit("--seed", 1, "--min-mrr", 0.99, fails=3).stderr
    second = version_of(f"{out}.rejected")
    assert version_of(out) == first != second
    with Daemon(tmp_path, "--poll", 0.02) as daemon:
        for _ in range(2):
            fit("--seed", 1)
        eventually(lambda: served(daemon) == second)
        run("kgtrain", "rollback", out)
        eventually(lambda: served(daemon) == first)
    for status in map(os.stat, tmp_path.iterdir()):
        assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o600, *owner)
    assert "no " in run("kgtrain", "rollback", out, fails=True).stderr


def test_damage_pushes_out_no_backup_and_blocks_no_later_run(model, other_model, tmp_path):
    out = tmp_path / "m.kge"
    out.write_bytes(model.read_bytes()[:-1] + b"?")
    shutil.copy(other_model, f"{out}.previous")
    (tmp_path / "m.kge.checkpoint").write_text("half")
    command = "kgtrain", "fit", GEOGRAPHY, "--out", out, "--epochs", 1, "--keep-previous"
    assert "start afresh" in run(*command, "--resume-if-same", fails=True).stderr
    run(*command, "--resume-if-same")
    assert version_of(f"{out}.previous") == version_of(other_model)


def test_vectors_of_two_versions_are_never_mixed(model, other_model, tmp_path):
    shutil.copy(model, tmp_path)
    with Daemon(tmp_path, "--poll", 0.02) as daemon, kgserve.Client(daemon.address) as client:

        def labels():
            yield from ["Peru"] * 2000
            shutil.copy(other_model, tmp_path)
            eventually(lambda: served(daemon) == version_of(other_model))
            yield from ["Peru"] * 2000

        with pytest.raises(kgserve.Error, match="the model changed"):
            client.embeddings(labels())


def test_a_taken_port_is_an_error(model):
    with Daemon(model) as daemon:
        for flags in (
            ("--listen", daemon.address),
            ("--listen", "127.0.0.1:0", "--http", daemon.url.removeprefix("http://")),
        ):
            assert "the port is taken" in run("kgserve", model, *flags, fails=True).stderr


def test_overload_is_refused_and_a_caller_that_leaves_frees_its_place(slow_model):
    with Daemon(slow_model, "--max-calls", 4) as daemon:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2
        )
        idle = [daemon.connect() for _ in range(4100)]  # More than it keeps.
        for connection in idle:
            connection.connect()
        idle[-1].request("POST", "/v1/Discover")
        eventually(lambda: daemon.metric("kgserve_open_calls", kind="bulk") == 1)

        with kgserve.Client(daemon.address, attempts=1) as client:
            with pytest.raises(kgserve.Error, match="overloaded") as refusal:
                next(client.discover())
            assert refusal.value.code == grpc.StatusCode.UNAVAILABLE
            assert len(client.predict("e1", "r0")) == 10
            assert [daemon.http(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]

            for connection in idle:
                connection.close()
            eventually(lambda: daemon.metric("kgserve_calls_total", code="CANCELLED") == 1)
            eventually(lambda: daemon.metric("kgserve_open_calls") == 0)
            with pytest.raises(kgserve.Error) as late:
                next(client.discover(timeout=0.2))
            assert late.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
            eventually(lambda: daemon.metric("kgserve_open_calls") == 0)
        assert daemon.metric("kgserve_calls_total", method="Discover", code="OK") == 0


def test_sigterm_drains(slow_model):
    with (
        Daemon(slow_model, "--drain-delay", 600, "--drain-timeout", 0.2) as daemon,
        kgserve.Client(daemon.address, attempts=1) as client,
        grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel,
        ThreadPoolExecutor() as threads,
    ):
        over_grpc = threads.submit(lambda: list(client.discover()))
        over_http = threads.submit(daemon.http, "/v1/Discover", {})
        eventually(lambda: daemon.metric("kgserve_open_calls", kind="bulk") == 2)
        daemon.process.terminate()
        eventually(lambda: daemon.http("/readyz")[0] == 503)
        assert len(client.predict("e1", "r0")) == 10
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert (health.status, daemon.http("/healthz")[0]) == (health.NOT_SERVING, 200)

        daemon.process.terminate()
        assert over_grpc.exception().code == grpc.StatusCode.UNAVAILABLE
        assert over_http.result() == (
            503,
            '{"error":{"code":14,"message":"the server is stopping"}}\n',
        )
        assert daemon.process.wait(timeout=60) == 0


def test_two_replicas_restart_in_turn_with_no_failed_call(model):
    def start(address):
        return Daemon(model, "--max-connection-age", 0.3, listen=address)

    # Ports that no outgoing connection can take while their server is down.
    with socket.socket() as first, socket.socket() as second:
        for holder in first, second:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{holder.getsockname()[1]}" for holder in (first, second)]
        replicas = [start(address) for address in addresses]
        target = "ipv4:" + ",".join(addresses)
        over = threading.Event()

        def python_calls():
            with kgserve.Client(target) as client:
                while not over.is_set():
                    assert client.predict("Uruguay", "language")[0].tail == "Spanish"

        def kgctl_calls():
            while not over.is_set():
                flags = "--server", target, "--attempts", 5, "--seconds", 1, "--in-flight", 8
                assert run_json("kgctl", "bench", *flags)["failed"] == 0

        with ThreadPoolExecutor() as threads:
            callers = [threads.submit(python_calls), threads.submit(kgctl_calls)]
            try:
                for turn in 0, 1, 0, 1:
                    eventually(lambda: all(r.metric("kgserve_calls_total") > 20 for r in replicas))
                    time.sleep(0.5)
                    replicas[turn].__exit__()
                    replicas[turn] = start(addresses[turn])
            finally:
                over.set()
                failures = [caller.exception() for caller in callers]
                for replica in replicas:
                    replica.__exit__()
        assert failures == [None, None]
