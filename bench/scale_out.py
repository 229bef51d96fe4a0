"""Trials of shards and ranks, as processes on this machine."""

import contextlib
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kgserve
from daemons import Daemon, load, serving
from harness import BIN, peak_bytes, run_json
from workspace import FB, MILLION, Workspace


@contextlib.contextmanager
def sharded(model: Path, count: int, replicas: int = 1) -> Iterator[tuple[Daemon, list[Daemon]]]:
    """Yields a router, and the replicas of each shard in turn."""
    with contextlib.ExitStack() as running:
        shards = [
            [
                running.enter_context(serving(model, "--shard", f"{i}/{count}"))
                for _ in range(replicas)
            ]
            for i in range(count)
        ]
        addresses = ",".join("+".join(one.address for one in shard) for shard in shards)
        router = running.enter_context(serving("--shards", addresses))
        yield router, [one for shard in shards for one in shard]


def shards(work: Workspace) -> Iterator[str]:
    for graph, searches, counts in (FB, ["exact"], (1, 2, 4)), (MILLION, ["exact", "auto"], (4,)):
        model, queries = work.model(graph), work.queries(graph, 20_000)

        def measure(daemon: Daemon, queries: Path = queries, searches: list[str] = searches) -> str:
            lines = []
            for search in searches:
                lone = load(daemon.address, queries, 2, "--search", search, "--in-flight", 1)
                many = load(daemon.address, queries, 2, "--search", search, "--in-flight", 256)
                lines.append(f"{search}: p50 {lone['p50_ms']} ms, {many['per_second']:,} a second")
            return f"{'; '.join(lines)}; {recall(daemon, queries)}; {daemon.megabytes()} MB"

        with serving(model) as single:
            yield f"{graph}, one server: {measure(single)}"
        for count in counts:
            with sharded(model, count) as (router, parts):
                line = f"{graph}, {count} shards: {measure(router)}"
                yield f"{line}, and {[part.megabytes() for part in parts]}"


def recall(daemon: Daemon, queries: Path) -> str:
    asked = [(h, r, None) for h, r, _ in map(str.split, queries.read_text().splitlines()[:1000])]
    with kgserve.Client(daemon.address) as client:
        exact, auto = (
            {
                (i, row.tail)
                for i, rows in enumerate(client.predict_many(asked, search=search))
                for row in rows
            }
            for search in ("exact", "auto")
        )
    return f"recall@10 {len(exact & auto) / len(exact):.3f}"


def faults(work: Workspace) -> Iterator[str]:
    queries = work.queries(FB)
    for fault in signal.SIGKILL, signal.SIGSTOP:
        with sharded(work.model(FB), 2, 2) as (router, parts), ThreadPoolExecutor() as threads:
            report = threads.submit(load, router.address, queries, 8, "--in-flight", 16)
            time.sleep(2)
            parts[0].process.send_signal(fault)
            calls = report.result()
            parts[0].process.kill()
            yield f"{fault.name} to a replica: {calls['failed']} failed of {calls['answered']:,}"


def mpirun(work: Workspace, graph: str, options: str, flags: str) -> list[str]:
    """The command that trains `ranks.kge`, with `options` for mpirun and `flags` for each rank."""
    files = work.split(graph, "train"), "--valid", work.split(graph, "valid")
    fit = BIN / "kgtrain", "fit", *files, "--out", work.scratch / "ranks.kge"
    flags += " --threads 1 --recall 1 --evidence false"
    return ["mpirun", "--allow-run-as-root", *options.split(), *map(str, fit), *flags.split()]


def train(work: Workspace, graph: str, count: int, epochs: int) -> tuple[float, list[int]]:
    """Returns the epochs a second after the first round, and each rank's peak MB."""
    command = mpirun(work, graph, f"-n {count}", f"--epochs {epochs}")
    peaks: dict[str, int] = {}
    with (
        subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as job,
        ThreadPoolExecutor() as threads,
    ):
        log = threads.submit(job.communicate)
        while not log.done():
            with contextlib.suppress(OSError):
                for pid in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
                    peaks[pid] = max(peaks.get(pid, 0), peak_bytes(int(pid)))
            time.sleep(0.1)
    assert job.returncode == 0, log.result()[1]
    # Each of the equal rounds ends with a line.
    ends = [float(end) for end in re.findall(r"valid MRR .* at ([\d.]+) s", log.result()[1])]
    rate = epochs * (1 - 1 / len(ends)) / (ends[-1] - ends[0])
    return rate, [peak // 10**6 for peak in peaks.values()]


def traffic(work: Workspace) -> Iterator[str]:
    """By Open MPI's count of collective calls, which carry the steps but not the validation."""
    counting = "-n 2 --mca pml_monitoring_enable 1 --mca pml_monitoring_enable_output 1"
    command = mpirun(work, FB, counting, "--dim 128 --epochs 1 --group 1 --batch-size 512")
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    sent = sum(map(int, re.findall(r"^C\t\d\t\d\t(\d+) bytes", report, re.MULTILINE)))
    steps = 2 * len(work.read_split(FB, "train")) / 512
    yield f"{FB}, 2 ranks: each sends {sent / 2 / steps:,.0f} bytes in a step of 512 examples"


def ranks(work: Workspace) -> Iterator[str]:
    triples = work.split(MILLION, "train").read_bytes().count(b"\n")
    for count in 1, 2:
        rate, peaks = train(work, MILLION, count, epochs=1)
        yield f"{MILLION}, {count} ranks: {rate * triples:,.0f} triples a second; peak MB {peaks}"
    out = work.scratch / "ranks.kge"
    for count in 1, 2:
        rate, _ = train(work, FB, count, epochs=12)
        mrr = run_json("kgtrain", "eval", out, work.split(FB, "test"), "--json")["mrr"]
        yield f"{FB}, {count} ranks: test MRR {mrr:.4f}, {1 / rate:.1f} s an epoch"
