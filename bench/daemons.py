"""Daemons on loopback, and load for them."""

import contextlib
import http.client
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BIN, resident_bytes, run_json


@dataclass(frozen=True)
class Daemon:
    process: subprocess.Popen[str]
    address: str
    http: str

    def megabytes(self) -> int:
        return resident_bytes(self.process.pid) // 10**6

    def post(self, method: str, body: bytes) -> int:
        with contextlib.closing(http.client.HTTPConnection(self.http)) as connection:
            connection.request("POST", f"/v1/{method}", body)
            response = connection.getresponse()
            response.read()
            return response.status


@contextlib.contextmanager
def serving(*args: object, listen: str = "127.0.0.1:0") -> Iterator[Daemon]:
    command = [str(BIN / "kgserve"), *map(str, args), "--listen", listen, "--http", "127.0.0.1:0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        assert process.stdout is not None
        try:
            address = process.stdout.readline().split()[-1]
            yield Daemon(process, address, process.stdout.readline().strip().partition("//")[2])
        finally:
            process.terminate()
    assert process.returncode in (0, -signal.SIGKILL)


def load(address: str, queries: Path, seconds: float, *flags: object) -> Any:
    flags += "--server", address, "--file", queries, "--seconds", seconds, "--json"
    return run_json("kgctl", "bench", *flags)
