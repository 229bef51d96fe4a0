"""Trials of the daemon under reloads, overload, restarts and a soak, and of shards and ranks."""

import argparse
import contextlib
import http.client
import json
import os
import random
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import grpc

import kgserve
from daemons import load, serving
from harness import run_json
from scale_out import faults, ranks, shards, traffic
from workspace import FB, MILLION, Workspace


def give_way() -> None:
    """For a thread that stands in for another machine."""
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def reloads(work: Workspace) -> Iterator[str]:
    count, seconds, rate = 200, 80, ("--rate", 2000, "--in-flight", 1000)
    queries = work.queries(FB)
    asked = [(h, r, None) for h, r, _ in map(str.split, queries.read_text().splitlines()[:8])]
    files = [work.model(FB), work.scratch / "other.kge"]
    if not files[1].exists():
        work.fit(FB, files[1], "--epochs", 1)
    contents = [path.read_bytes() for path in files]
    versions = [run_json("kgtrain", "inspect", path, "--json")["version"] for path in files]

    def answers(client: kgserve.Client) -> tuple[tuple[str, str], ...]:
        return tuple(
            (row.model_version, row.tail)
            for rows in client.predict_many(asked, k=1)
            for row in rows
        )

    whole = set()
    for path in files:
        with serving(path) as daemon, kgserve.Client(daemon.address) as client:
            whole.add(answers(client))

    with tempfile.TemporaryDirectory(dir=work.scratch) as folder:
        served, staged = Path(folder, "m.kge"), Path(folder, "staged")
        shutil.copy(files[0], served)
        with (
            serving(folder, "--poll", 0.05) as daemon,
            kgserve.Client(daemon.address, attempts=1) as client,
            ThreadPoolExecutor() as threads,
            ThreadPoolExecutor(initializer=give_way) as copier,
        ):
            listed = client.models()

            def wait_for(version: str, failing: bool = False) -> None:
                while (listed[0].version, bool(listed[0].reload_failure)) != (version, failing):
                    time.sleep(0.02)

            def replace(replacements: int) -> None:
                start = time.monotonic()
                for number in range(1, replacements + 1):
                    time.sleep(max(0, start + number * 0.9 * seconds / count - time.monotonic()))
                    content, version = contents[number % 2], versions[number % 2]
                    if number % 5 == 0:
                        damaged = (
                            content[: len(content) // 2] if number % 10 else content[:-1] + b"?"
                        )
                        served.write_bytes(damaged)
                        wait_for(versions[1 - number % 2], failing=True)
                        served.write_bytes(content)
                    else:
                        staged.write_bytes(content)
                        staged.replace(served)
                    wait_for(version)

            def phase(replacements: int) -> tuple[Any, int]:
                """The load and the checks are the same, whether or not files change."""
                report = threads.submit(load, daemon.address, queries, seconds, *rate)
                replaced, mixed = copier.submit(replace, replacements), 0
                while not wait([report], timeout=0.05).done:
                    mixed += answers(client) not in whole
                    listed[:] = client.models()
                in_time = replaced.done()
                while not wait([replaced], timeout=0.05).done:
                    listed[:] = client.models()
                assert in_time and replaced.exception() is None, "the reloads outlasted the load"
                return report.result(), mixed

            quiet, _ = phase(0)
            before = daemon.megabytes()
            busy, mixed = phase(count)
            time.sleep(2)
            yield (
                f"{count} reloads: {busy['failed'] + busy['dropped']} failed of "
                f"{busy['answered']:,}, {mixed} mixed; {before} MB, then {daemon.megabytes()} MB; "
                f"p99 {busy['p99_ms']} ms, quiet {quiet['p99_ms']} ms"
            )


def overload(work: Workspace) -> Iterator[str]:
    queries = work.queries(MILLION, 20_000)
    with serving(work.model(MILLION)) as daemon, ThreadPoolExecutor() as threads:

        def run(seconds: float, *flags: object) -> Any:
            return load(daemon.address, queries, seconds, "--search", "exact", *flags)

        quiet = run(2, "--in-flight", 1)["p50_ms"]
        peak = max(run(5, "--in-flight", calls)["per_second"] for calls in (256, 512, 1000))
        before = most = daemon.megabytes()
        flood = threads.submit(run, 60, "--rate", 5 * peak, "--in-flight", 10_000)
        slowest_probe = 0.0
        while not flood.done():
            most, start = max(most, daemon.megabytes()), time.monotonic()
            with contextlib.closing(http.client.HTTPConnection(daemon.http)) as connection:
                connection.request("GET", "/readyz")
                assert connection.getresponse().status == 200
            slowest_probe = max(slowest_probe, time.monotonic() - start)
            time.sleep(0.2)
        report = flood.result()
        after = run(1, "--in-flight", 1)["p50_ms"]
        # The flood's last call ends when the queue is empty, so its latency bounds the recovery.
        yield (
            f"5× {peak:,} a second: goodput {report['per_second'] / peak:.0%}, "
            f"{report['dropped']} not sent; {before} MB, at most {most} MB; "
            f"p99 {report['p99_ms']:.0f} ms; slowest probe {1000 * slowest_probe:.0f} ms; "
            f"p50 {after} ms just after, {quiet} ms before"
        )


def restarts(work: Workspace) -> Iterator[str]:
    model, queries, count = work.model(FB), work.queries(FB), 0
    with contextlib.ExitStack() as running, ThreadPoolExecutor() as threads:
        replicas = [running.enter_context(serving(model)) for _ in range(2)]
        target = "ipv4:" + ",".join(replica.address for replica in replicas)
        report = threads.submit(load, target, queries, 20, "--attempts", 5)
        while not wait([report], timeout=1.5).done:
            old = replicas[count % 2]
            old.process.send_signal(signal.SIGTERM)
            old.process.wait()
            replicas[count % 2] = running.enter_context(serving(model, listen=old.address))
            count += 1
        calls = report.result()
        yield f"{count} restarts: {calls['failed']} failed of {calls['answered']:,}"


def soak(work: Workspace) -> Iterator[str]:
    triples = [line.split() for line in work.queries(FB).read_text().splitlines()]
    rng = random.Random(0)
    with (
        serving(work.model(FB)) as daemon,
        kgserve.Client(daemon.address, attempts=1) as client,
        kgserve.Client(daemon.address, timeout=0.002) as hasty,
        grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        raw: Any = channel.unary_unary("/kgserve.v1.LinkPrediction/BatchPredict")
        calls: list[Callable[[str, str, str], object]] = [
            lambda h, r, t: client.predict(h, r),
            lambda h, r, t: client.predict(h, None, t),
            lambda h, r, t: client.predict(None, r, t, k=rng.choice([-1, 2000, 10**6])),
            lambda h, r, t: client.predict(h + "x" * rng.choice([1, 100_000]), r),
            lambda h, r, t: list(
                client.predict_many([(h, r, None), (r, h, None)] * 50, strict=False)
            ),
            lambda h, r, t: client.score(h, r, t),
            lambda h, r, t: client.similar(h),
            lambda h, r, t: client.lookup(h[:4]),
            lambda h, r, t: client.embeddings([h, t]),
            lambda h, r, t: list(client.discover([r], timeout=0.01)),
            lambda h, r, t: hasty.predict(h, r, k=10_000),
            lambda h, r, t: raw(rng.randbytes(rng.randrange(200))),
            lambda h, r, t: daemon.post("Predict", json.dumps({"head": h, "relation": r}).encode()),
            lambda h, r, t: daemon.post("Score", rng.randbytes(rng.randrange(30_000))),
        ]
        sizes, made = [], 0
        for _ in range(10):
            end = time.monotonic() + 60
            while time.monotonic() < end:
                with contextlib.suppress(kgserve.Error, grpc.RpcError):
                    rng.choice(calls)(*rng.choice(triples))
                made += 1
            sizes.append(daemon.megabytes())
        assert client.models()
        yield f"{made:,} mixed calls in ten minutes; MB after each minute: {sizes}"


def main() -> None:
    trials = {
        trial.__name__: trial
        for trial in (reloads, overload, restarts, soak, shards, faults, ranks, traffic)
    }
    parser = argparse.ArgumentParser(prog="./run trials", description=__doc__)
    parser.add_argument("name", choices=[*trials, "all"], nargs="?", default="all")
    name = parser.parse_args().name
    work = Workspace.from_environment()
    for trial in trials.values() if name == "all" else [trials[name]]:
        for line in trial(work):
            print(line, flush=True)


if __name__ == "__main__":
    main()
