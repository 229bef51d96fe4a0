import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("KGSERVE_BIN", ROOT / "build/bin"))
GEOGRAPHY = ROOT / "examples/geography.tsv"
LEFT_OUT = ROOT / "examples/geography-left-out.tsv"
UNDER_MPI = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "ASAN_OPTIONS": "detect_leaks=0",  # Open MPI has some.
}


def run(program, *args, fails=False, stdin=""):
    """Runs one of the programs, and checks that it ended as expected and did not crash.

    `fails` may be the exit code, where that is not 1.
    """
    result = subprocess.run(
        [BIN / program, *map(str, args)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert result.returncode == int(fails), result.stderr
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
    return result


def run_json(program, *args):
    return json.loads(run(program, *args, "--json").stdout)


def model_names():
    return re.search(r"--model (\S+)", run("kgtrain", "fit", "--help").stdout)[1].split("|")


def eventually(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < deadline, "it did not come true"
        time.sleep(0.02)
    return value


class Daemon:
    """A kgserve process. On leaving its `with`, it must stop cleanly on SIGTERM."""

    def __init__(self, *args, listen="127.0.0.1:0", ready=True):
        addresses = ["--listen", listen, "--http", "127.0.0.1:0"] if listen else []
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [BIN / "kgserve", *map(str, args), *addresses],
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        self.tls = None
        found = eventually(
            lambda: re.search(r"HTTP on ([\w:/.]+)", self.log()) or self.process.poll()
        )
        assert self.process.poll() is None, self.log()
        self.url = found[1]
        if ready:
            self.await_ready()

    def await_ready(self):
        self.address = self.process.stdout.readline().removeprefix("listening on ").strip()
        assert self.address, self.log()

    def log(self):
        return Path(self._log.name).read_text()

    def connect(self):
        place = self.url.partition("//")[2]
        if self.tls:
            return http.client.HTTPSConnection(place, timeout=60, context=self.tls)
        return http.client.HTTPConnection(place, timeout=60)

    def http(self, path, request=None, **headers):
        """A GET, or a POST of `request`. Returns the status and the text."""
        body = json.dumps(request) if isinstance(request, dict) else request
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def call(self, method, **request):
        status, text = self.http(f"/v1/{method}", request)
        assert status == 200, text
        return json.loads(text)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        killed = self.process.poll() == -signal.SIGKILL
        self.process.terminate()
        try:
            assert killed or self.process.wait(timeout=60) == 0, self.log()
        finally:
            self.process.kill()
            self.process.stdout.close()


@contextlib.contextmanager
def serving(*paths):
    with Daemon(*paths) as daemon:
        yield daemon.address


def certify(folder, name, authority=None, names="DNS:kgserve.test"):
    """Writes NAME.crt and NAME.key: an authority, or a certificate from one for this machine."""
    command = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}"
    )
    command += f" -out {name}.crt -keyout {name}.key"
    if authority:
        command += f" -CA {authority}.crt -CAkey {authority}.key -addext basicConstraints=CA:FALSE"
        command += f" -addext subjectAltName=IP:127.0.0.1,{names}"
    else:
        command += " -addext keyUsage=keyCertSign"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def version_of(path):
    return run_json("kgtrain", "inspect", path)["version"]


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "geography.kge"
    run("kgtrain", "fit", GEOGRAPHY, "--out", path)
    return path


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "geography.kge"
    run(
        "kgtrain",
        "fit",
        GEOGRAPHY,
        "--out",
        path,
        "--dim",
        16,
        "--epochs",
        5,
        "--evidence",
        "false",
    )
    return path


@pytest.fixture(scope="module")
def address(model):
    with serving(model) as address:
        yield address
