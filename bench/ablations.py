"""Runs that differ in one method. Each yields the rows of a table of test MRR."""

from collections.abc import Callable, Iterator

from harness import run_json
from workspace import FB, Workspace


def cell(work: Workspace, graph: str, flags: str, *more: object, name: str = "ablated") -> str:
    model = work.scratch / f"{name}.kge"
    seconds = work.fit(graph, model, "--evidence", "false", *flags.split(), *more)
    mrr = run_json("kgtrain", "eval", model, work.split(graph, "test"), "--json")["mrr"]
    return f"{mrr:.3f} in {seconds:.0f} s"


def table_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def entailments(work: Workspace) -> Iterator[str]:
    """ComplEx, with non-negative entities, and with rules too, under the paper's loss."""
    for graph, epochs in ("fb15k", 10), ("wn18", 24):
        plain = "--dim 100 --reciprocal false --loss binary-cross-entropy --negatives 10 --share 8"
        plain += " --penalty l2 --penalty-weight 0.002 --learning-rate 0.5 --init-scale 0.1"
        plain += f" --epochs {epochs}"
        bounded = f"{plain} --constraint non-negative"
        rules = "--entailments", work.data / graph / "entailments.txt"
        yield table_row(
            graph,
            cell(work, graph, plain),
            cell(work, graph, bounded),
            cell(work, graph, bounded, *rules),
        )


def samplers(work: Workspace) -> Iterator[str]:
    """TransE under uniform, KBGAN and self-adversarial sampling. KBGAN goes on from the first."""
    for graph, epochs in (FB, 16), ("wn18rr", 40):
        transe = f"--model transe --dim 50 --epochs {epochs}"
        uniform = cell(work, graph, f"{transe} --loss margin --sampling uniform", name="student")
        cell(
            work,
            graph,
            f"--model distmult --dim 50 --negatives 256 --epochs {epochs // 2}",
            name="generator",
        )
        rivals = (
            "--from",
            work.scratch / "student.kge",
            "--generator",
            work.scratch / "generator.kge",
        )
        kbgan = f"--sampling kbgan --learning-rate 0.001 --epochs {epochs // 2}"
        yield table_row(
            graph, uniform, cell(work, graph, kbgan, *rivals), cell(work, graph, transe)
        )


def negatives(work: Workspace) -> Iterator[str]:
    """ComplEx by the number of negatives, evenly weighted and by a softmax of their scores."""
    for count in 2, 16, 128:
        flags = f"--dim 64 --loss self-adversarial --negatives {count} --share 16 --epochs 8"
        ways = "uniform", "self-adversarial"
        yield table_row(count, *(cell(work, FB, flags, "--sampling", way) for way in ways))


ABLATIONS: dict[str, Callable[[Workspace], Iterator[str]]] = {
    ablation.__name__: ablation for ablation in (entailments, samplers, negatives)
}
