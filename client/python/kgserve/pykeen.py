"""Writes a live PyKEEN model in the layout that `kgtrain import --from npy` reads."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np


def export(model: Any, training: Any, folder: str | os.PathLike[str]) -> None:
    """`training` is the model's TriplesFactory. `folder` must be new or empty.

    It takes TransE, DistMult, ComplEx and RotatE, with or without inverse triples. The training
    triples go to train.tsv, for `--train`.
    """
    config = {"model": type(model).__name__.lower(), "reciprocal": bool(model.use_inverse_triples)}
    if config["model"] not in ("transe", "distmult", "complex", "rotate"):
        raise ValueError(f"want TransE, DistMult, ComplEx or RotatE, not {type(model).__name__}")
    if config["model"] == "rotate":
        config["distance"] = "l2"
    if config["model"] == "transe":
        p, squared = model.interaction.p, model.interaction.power_norm
        if p not in (1, 2) or (p == 2 and squared):
            raise ValueError("TransE must score by the L1 or the L2 norm, without power_norm")
        config["distance"] = f"l{int(p)}"
    entities, relations = _labels(training.entity_to_id), _labels(training.relation_to_id)
    out = Path(folder)
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise FileExistsError(f"{out} has files in it, which could be overwritten")

    was_training = model.training
    model.eval()  # No dropout.
    rows = _rows(model.relation_representations[0])
    np.save(out / "entities.npy", _rows(model.entity_representations[0]))
    model.train(was_training)
    # PyKEEN keeps each inverse beside its relation, and kgserve keeps them all after.
    np.save(
        out / "relations.npy", np.vstack([rows[::2], rows[1::2]]) if config["reciprocal"] else rows
    )
    (out / "model.json").write_text(json.dumps(config))
    for name, labels in (("entities", entities), ("relations", relations)):
        (out / f"{name}.txt").write_text("".join(f"{label}\n" for label in labels), "utf-8")
    with (out / "train.tsv").open("w", encoding="utf-8") as file:
        file.write("head\trelation\ttail\n")
        for head, relation, tail in training.mapped_triples.tolist():
            labels = [entities[head], relations[relation], entities[tail]]
            file.write("\t".join('"' + label.replace('"', '""') + '"' for label in labels) + "\n")


def _rows(representation: Any) -> Any:
    """Its output rather than its weights, since a normalizer acts on lookup."""
    rows = representation(indices=None).detach().cpu().numpy()
    return np.hstack([rows.real, rows.imag]) if np.iscomplexobj(rows) else rows


def _labels(ids: Mapping[str, int]) -> list[str]:
    labels = [str(label) for label in sorted(ids, key=ids.__getitem__)]
    for label in labels:
        if not label or set(label) & set("\t\r\n"):
            raise ValueError(f"the label {label!r} is empty, or has a tab or a line break")
    return labels
