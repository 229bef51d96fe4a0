import asyncio
import shutil
import ssl

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import kgserve
from conftest import Daemon, certify, eventually, run


@pytest.fixture
def keys(tmp_path):
    for authority in "ca", "other-ca":
        certify(tmp_path, authority)
    for name, authority in ("server", "ca"), ("client", "ca"), ("stranger", "other-ca"):
        certify(tmp_path, name, authority)
    (tmp_path / "tokens").write_bytes(b"\xef\xbb\xbf# for the app\r\nfirst \r\n\r\nsecond")
    return tmp_path


def with_tls(model, keys, *flags):
    pair = "--tls-cert", keys / "server.crt", "--tls-key", keys / "server.key"
    return Daemon(model, "--poll", 0.02, *pair, *flags)


def admits(daemon, keys=None, ca="ca", identity=None, token=""):
    """Whether a caller gets an answer, which must be the same over gRPC and HTTP."""
    options = {"attempts": 1, "token": token}
    if keys:
        options["tls_ca"] = keys / f"{ca}.crt"
        daemon.tls = ssl.create_default_context(cafile=options["tls_ca"])
    if identity:
        options |= {"tls_cert": keys / f"{identity}.crt", "tls_key": keys / f"{identity}.key"}
        daemon.tls.load_cert_chain(options["tls_cert"], options["tls_key"])

    def passes(call):
        try:
            return bool(call())
        except (kgserve.Error, OSError):
            return False

    headers = {"Authorization": f"bearer {token}"} if token else {}
    with kgserve.Client(daemon.address, **options) as client:
        (outcome,) = {
            passes(client.models),
            passes(lambda: list(client.discover(limit=1))),
            passes(lambda: daemon.http("/v1/Lookup", {}, **headers)[0] == 200),
            passes(lambda: daemon.http("/metrics", **headers)[0] == 200),
        }
    return outcome


def test_another_address_needs_tls_and_authentication(model, keys):
    tls = "--tls-cert", keys / "server.crt", "--tls-key", keys / "server.key"
    for where in ("--listen", "0.0.0.0:0"), ("--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"):
        for flags in (), tls, ("--tokens", keys / "tokens"):
            assert "--insecure" in run("kgserve", model, *where, *flags, fails=True).stderr


def test_unusable_files_stop_the_start(model, keys):
    (keys / "empty").write_text("\n")
    (keys / "spaced").write_text("name hunter2\n")
    certificate = "--tls-cert", keys / "server.crt", "--tls-key"
    for flags, cause in [
        (("--tokens", keys / "empty"), "has no token"),
        (("--tokens", keys / "spaced"), "spaced:1: want one token a line"),
        ((*certificate, keys / "client.key"), "not the key of"),
        (
            (*certificate, keys / "server.key", "--tls-client-ca", keys / "empty"),
            "not a certificate",
        ),
    ]:
        error = run("kgserve", model, "--listen", "127.0.0.1:0", *flags, fails=True).stderr
        assert cause in error and "hunter2" not in error


def test_tokens_guard_both_ways_in_and_can_be_revoked(model, keys):
    with Daemon(model, "--tokens", keys / "tokens", "--poll", 0.02) as daemon:
        tokens = "first", "second", "", "firs", "#"
        assert [admits(daemon, token=token) for token in tokens] == [True, True] + [False] * 3
        assert [daemon.http(path) for path in ("/healthz", "/readyz")] == [(200, "ok\n")] * 2
        command = "kgctl", "discover", "--server", daemon.address
        assert "wants a bearer token" in run(*command, fails=True).stderr
        run(*command, "--token-file", keys / "tokens")

        (keys / "tokens").write_text("")
        eventually(lambda: "has no token" in daemon.log())
        assert not admits(daemon, token="first")
        (keys / "tokens").write_text("third\n")
        eventually(lambda: daemon.http("/metrics", Authorization="Bearer third")[0] == 200)
        assert admits(daemon, token="third") and not admits(daemon, token="first")


def test_mutual_tls(model, keys):
    with with_tls(model, keys, "--tls-client-ca", keys / "ca.crt") as daemon:
        assert not admits(daemon)
        assert admits(daemon, keys, identity="client")
        assert not admits(daemon, keys, identity="stranger")
        assert not admits(daemon, keys)
        assert daemon.http("/readyz") == (200, "ok\n")
        trust = grpc.ssl_channel_credentials((keys / "ca.crt").read_bytes())
        with grpc.secure_channel(daemon.address, trust, [("grpc.enable_http_proxy", 0)]) as channel:
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING

        command = "kgctl", "models", "--server", daemon.address, "--tls-ca", keys / "ca.crt"
        assert "wants a client certificate" in run(*command, fails=True).stderr
        command += "--tls-cert", keys / "client.crt", "--tls-key", keys / "client.key"
        run(*command, "--tls-name", "kgserve.test")
        run(*command, "--tls-name", "other.test", "--attempts", 1, fails=True)


def test_certificates_rotate_and_half_a_rotation_breaks_nothing(model, keys):
    with with_tls(model, keys, "--tokens", keys / "tokens") as daemon:
        assert not admits(daemon, keys)
        shutil.copy(keys / "stranger.crt", keys / "server.crt")
        eventually(lambda: "not the key of" in daemon.log())
        assert admits(daemon, keys, token="first")
        shutil.copy(keys / "stranger.key", keys / "server.key")
        eventually(lambda: "new certificates" in daemon.log())
        assert not admits(daemon, keys, token="first")
        assert admits(daemon, keys, ca="other-ca", token="first")

        async def ask():
            options = {"tls_ca": keys / "other-ca.crt", "token": "second"}
            async with kgserve.AsyncClient(daemon.address, **options) as client:
                return await client.predict("Uruguay", "language")

        assert asyncio.run(ask())[0].tail == "Spanish"


def test_the_client_keeps_a_token_off_a_clear_network():
    with pytest.raises(ValueError, match="in the clear"):
        kgserve.Client("127.0.0.1.invalid:1", token="secret")
    with pytest.raises(TypeError, match="no option 'tsl'"):
        kgserve.Client(tsl=True)
