"""Runs clang-tidy on each source of a build, skipping those whose inputs have passed before."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kgserve-tidy"


def output_of(command: list[str], folder: str | Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def fingerprint(entry: dict[str, str], tool: str) -> str:
    """Covers the tool, its settings, the flags, and the source with all that it includes."""
    command = shlex.split(entry["command"])
    flags = command[: command.index("-o")]
    rule = output_of([*flags, "-M", entry["file"]], entry["directory"])
    digest = hashlib.sha256((tool + " ".join(flags).replace(str(ROOT), "")).encode())
    for path in shlex.split(rule.replace("\\\n", ""))[1:]:
        digest.update(Path(entry["directory"], path).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str], build: Path, tool: str) -> bool:
    stamp = CACHE / fingerprint(entry, tool)
    if stamp.exists():
        return True
    # The flags are GCC's, and Clang does not know them all.
    lenient = "--extra-arg=-Wno-unknown-warning-option"
    command = ["clang-tidy", "--quiet", lenient, "-p", str(build), entry["file"]]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    written = [entry for entry in entries if build not in Path(entry["file"]).parents]
    tool = output_of(["clang-tidy", "--version"]) + (ROOT / ".clang-tidy").read_text()
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(entry, build, tool), written))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
