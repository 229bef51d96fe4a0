"""Imports of real PyKEEN models. `./run pykeen` installs it and runs these."""

import numpy as np
import pytest
import torch
from pykeen.models import model_resolver
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

import kgserve
import kgserve.pykeen
from conftest import GEOGRAPHY, run, serving


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("transe", {}),
        ("transe", {"scoring_fct_norm": 2}),
        ("distmult", {}),
        ("complex", {}),
        ("rotate", {}),
    ],
)
def test_an_import_ranks_and_scores_as_pykeen_does(name, settings, inverse, tmp_path):
    training = TriplesFactory.from_path(GEOGRAPHY, create_inverse_triples=inverse)
    model = model_resolver.make(
        name, triples_factory=training, embedding_dim=12, random_seed=1, **settings
    )
    loop = SLCWATrainingLoop(
        model=model, triples_factory=training, automatic_memory_optimization=False
    )
    loop.train(training, num_epochs=3, batch_size=256, use_tqdm=False, pin_memory=False)
    kgserve.pykeen.export(model, training, tmp_path / "npy")
    flags = "--from", "npy", "--train", tmp_path / "npy/train.tsv", "--out", tmp_path / "m.kge"
    run("kgtrain", "import", tmp_path / "npy", *flags)

    entities, relations = training.entity_id_to_label, training.relation_id_to_label
    with serving(tmp_path / "m.kge") as address, kgserve.Client(address) as client, torch.no_grad():
        assert client.models()[0].triples == training.num_triples
        for h, r, t in training.mapped_triples[::40].tolist():
            for side, query, scores in [
                (
                    "tail",
                    (entities[h], relations[r], None),
                    model.predict_t(torch.tensor([[h, r]])),
                ),
                (
                    "head",
                    (None, relations[r], entities[t]),
                    model.predict_h(torch.tensor([[r, t]])),
                ),
            ]:
                answers = client.predict(*query, k=1000, include_known=True)
                assert len(answers) == len(entities) - 1
                theirs = scores[
                    0, [training.entity_to_id[getattr(a, side)] for a in answers]
                ].numpy()
                np.testing.assert_allclose([a.score for a in answers], theirs, atol=1e-4, rtol=0)
                assert np.diff(theirs).max() <= 1e-5, "the same order, but for ties"
