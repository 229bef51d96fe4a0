"""What every comparison needs: running the programs, timing a peer, and reporting a row."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BIN = Path(__file__).resolve().parent.parent / "build/bin"


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    peer: str
    ratio: str

    def __str__(self) -> str:
        return f"| {self.what} | {self.ours} | {self.peer} | {self.ratio} |"


def note(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def against_fastest(what: str, ours: float, peers: dict[str, float]) -> Row:
    """Compares times in seconds."""
    ranked = sorted(peers.items(), key=lambda peer: peer[1])
    listed = "; ".join(f"{name} {duration(seconds)}" for name, seconds in ranked)
    return Row(what, duration(ours), listed, f"{ranked[0][1] / ours:.1f}×")


def run(program: str, *args: object) -> str:
    command = [str(BIN / program), *map(str, args)]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def run_json(program: str, *args: object) -> Any:
    # Lets the peers' thread pools stop spinning, so that ours has the cores to itself too.
    time.sleep(0.2)
    return json.loads(run(program, *args))


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak: int  # Resident bytes.


def run_measured(program: str, *args: object) -> Usage:
    """Polls for the peak, because getrusage would count what this process held when it forked."""
    start, peak = time.perf_counter(), 0
    command = [str(BIN / program), *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_bytes(process.pid))
            time.sleep(0.02)
    if process.returncode != 0:
        sys.exit(f"{program} failed")
    return Usage(time.perf_counter() - start, peak)


def peak_bytes(pid: int) -> int:
    """0 once the process has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@contextlib.contextmanager
def daemon(program: str, *args: object) -> Iterator[tuple[str, int]]:
    """Yields its address and its process id."""
    command = [str(BIN / program), *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            yield process.stdout.readline().split()[-1], process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(model: Path) -> Iterator[str]:
    with daemon("kgserve", model, "--listen", "127.0.0.1:0") as (address, _):
        yield address


def median_seconds(call: Callable[[int], object], budget: float = 1, least: int = 3) -> float:
    """The median of call(1), call(2), ... over about `budget` seconds, as kgbench measures it."""
    time.sleep(0.2)
    call(0)
    seconds: list[float] = []
    while sum(seconds) < budget or len(seconds) < least:
        start = time.perf_counter()
        call(1 + len(seconds))
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
