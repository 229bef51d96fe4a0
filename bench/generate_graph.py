"""Writes a seeded graph of any size with skewed degrees, entity types and learnable structure.

Each entity has a type and belongs to a small community within it. A relation joins two types, and
sends each community of the first to one community of the second, keeping neighbouring communities
close. Within a community a few members draw most of the links, as do a few global hubs.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

TYPES = 12
RELATIONS = 48
COMMUNITY = 50
HUB_SHARE = 0.1  # Of the facts, those that ignore communities and go to a hub.
NEARBY_SHARE = 0.2  # Those that miss their community for one nearby.


def skewed(rng: np.random.Generator, limits: Ids) -> Ids:
    """A number below each limit, with chances that fall as 1 / (number + 1)."""
    return np.asarray(np.power(limits + 1.0, rng.random(len(limits))) - 1, dtype=np.int64)


def generate(entities: int, facts: int, seed: int) -> Ids:
    """Distinct rows of (head, relation, tail), in random order. Every entity is a head."""
    rng = np.random.default_rng(seed)
    shares = np.cumsum(1 / np.arange(1, TYPES + 1))
    starts = np.concatenate([[0], np.rint(shares / shares[-1] * entities).astype(np.int64)])
    sizes = np.diff(starts)
    tail_types = rng.integers(TYPES, size=RELATIONS)
    shifts = rng.random(RELATIONS)

    activity = rng.lognormal(sigma=1.0, size=entities)
    more = rng.choice(entities, size=facts - entities, p=activity / activity.sum())
    heads = np.concatenate([np.arange(entities), more])
    head_types = np.searchsorted(starts, heads, side="right") - 1
    relations = head_types + TYPES * skewed(rng, np.full(facts, RELATIONS // TYPES))

    room = sizes[tail_types[relations]]
    place = (heads - starts[head_types]) // COMMUNITY * COMMUNITY / sizes[head_types]
    communities = ((place + shifts[relations]) * room // COMMUNITY).astype(np.int64)
    communities += (rng.random(facts) < NEARBY_SHARE) * rng.integers(-4, 5, size=facts)
    members = communities * COMMUNITY + skewed(rng, np.full(facts, COMMUNITY))
    hubs = skewed(rng, room) * COMMUNITY
    tails = (
        starts[tail_types[relations]]
        + np.where(rng.random(facts) < HUB_SHARE, hubs, members) % room
    )

    shape = entities, RELATIONS, entities
    keys = np.sort(np.ravel_multi_index((heads, relations, tails), shape))
    keys = rng.permutation(keys[np.append(True, keys[1:] != keys[:-1])])
    return np.stack(np.unravel_index(keys, shape), axis=1)


def write_graph(folder: Path, entities: int, facts: int, seed: int = 0) -> None:
    """Writes train.tsv, valid.tsv and test.tsv. Only entities that train keeps are held out."""
    triples = generate(entities, facts, seed)
    held = min(5000, len(triples) // 50)
    trained = np.zeros(entities, dtype=bool)
    trained[triples[2 * held :, [0, 2]]] = True
    spare = np.flatnonzero(trained[triples[: 2 * held, [0, 2]]].all(axis=1))
    splits = {
        "train": np.delete(triples, spare, axis=0),
        "valid": triples[spare[0::2]],
        "test": triples[spare[1::2]],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in splits.items():
        with (folder / f"{name}.tsv").open("w") as file:
            for block in np.array_split(rows, 1 + len(rows) // 100_000):
                file.writelines(f"e{h}\tr{r}\te{t}\n" for h, r, t in block.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--entities", type=int, default=1_000_000)
    parser.add_argument("--facts-per-entity", type=int, default=6, help="before removing repeats")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write_graph(args.folder, args.entities, args.entities * args.facts_per_entity, args.seed)


if __name__ == "__main__":
    main()
