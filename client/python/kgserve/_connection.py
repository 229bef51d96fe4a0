"""How both clients reach a server."""

import json
import re
from pathlib import Path
from typing import Any, TypedDict

import grpc

from kgserve._calls import SERVICE

LOOPBACK = re.compile(r"(127(\.\d+){3}|localhost|\[::1\])(:\d+)?")


class ConnectionOptions(TypedDict, total=False):
    attempts: int  # Up to 5, the default, at a server that is unreachable, overloaded or stopping.

    tls: bool  # Each of the next four turns it on too.
    tls_ca: str | Path  # A PEM file to trust in place of the usual authorities.
    tls_cert: str | Path
    tls_key: str | Path
    tls_name: str  # That the server's certificate must have, if not the address's.

    token: str
    insecure: bool  # Send the token beyond loopback without TLS.


def _uses_tls(options: ConnectionOptions) -> bool:
    if unknown := options.keys() - ConnectionOptions.__annotations__.keys():
        raise TypeError(f"there is no option {unknown.pop()!r}")
    return any(value for name, value in options.items() if name.startswith("tls"))


def _is_loopback(address: str) -> bool:
    return all(map(LOOPBACK.fullmatch, address.removeprefix("ipv4:").split(",")))


def _service_config(attempts: int) -> str:
    policy = {
        "maxAttempts": attempts,
        "initialBackoff": "0.2s",
        "maxBackoff": "2s",
        "backoffMultiplier": 2,
        # A gRPC server that is shutting down cancels the calls that cross its notice on the wire.
        "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
    }
    methods = [{"name": [{"service": SERVICE}], "retryPolicy": policy}] if attempts > 1 else []
    return json.dumps({"loadBalancingConfig": [{"round_robin": {}}], "methodConfig": methods})


def open_channel(api: Any, address: str, options: ConnectionOptions) -> Any:
    """`api` is grpc or grpc.aio."""
    arguments = [
        ("grpc.service_config", _service_config(options.get("attempts", 5))),
        # A call is retried only if its request fits this.
        ("grpc.per_rpc_retry_buffer_size", 65 << 20),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.max_receive_message_length", -1),
        # gRPC obeys http_proxy even for this machine, which would send local queries elsewhere.
        ("grpc.enable_http_proxy", int(not _is_loopback(address))),
    ]
    if not _uses_tls(options):
        return api.insecure_channel(address, arguments)
    if bool(options.get("tls_cert")) != bool(options.get("tls_key")):
        raise ValueError("tls_cert and tls_key go together")
    if name := options.get("tls_name"):
        arguments.append(("grpc.ssl_target_name_override", name))
    paths = options.get("tls_ca"), options.get("tls_key"), options.get("tls_cert")
    keys = (Path(path).read_bytes() if path else None for path in paths)
    return api.secure_channel(address, grpc.ssl_channel_credentials(*keys), arguments)


def metadata(address: str, options: ConnectionOptions) -> tuple[tuple[str, str], ...]:
    if not (token := (options.get("token") or "").strip()):
        return ()
    if not re.fullmatch("[!-~]+", token):
        raise ValueError("a token is ASCII, without spaces")
    if not (_uses_tls(options) or options.get("insecure") or _is_loopback(address)):
        raise ValueError(f"the token would travel to {address} in the clear; use TLS, or insecure")
    return (("authorization", f"Bearer {token}"),)
