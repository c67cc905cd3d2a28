"""Neural training on two nodes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import kinrec
from commands import run
from faults import dying_bpr
from kinrec.data.interactions import merge
from kinrec.neural import checkpoints, ranks
from kinrec.neural.losses import batch_loss
from kinrec.runtime.cluster import connect
from kinrec.runtime.run import Run
from logs import SAMPLE, planted_log

LOG = planted_log()


def test_two_ranks_gradients_are_those_of_the_joined_batch(address, tmp_path):
    from ray.train import RunConfig, get_context
    from ray.train.torch import TorchTrainer

    train = merge(LOG)
    exact = [kinrec.LightGCN(loss="bpr", smoothing=0.1), kinrec.NeuMF()]
    sampling = [kinrec.BGCF(), kinrec.BGCF(recipe="released"), kinrec.PinSageLSTM()]
    models = [replace(model, width=8, batch=101) for model in exact + sampling]

    def first_steps():
        rank, gradients = get_context().get_world_rank(), []
        for model in models:
            trainer = model.trainer(train, Run())
            trainer.join_ranks()
            trainer.backward(next(trainer.batches.epoch(0, rank, 2)))
            gradients.append([weight.grad for weight in trainer.encoder.parameters()])
        torch.save(gradients, tmp_path / f"rank-{rank}")

    scaling, config = (
        ranks.scaling_for(connect(address), "cpu", 101),
        RunConfig(storage_path=str(tmp_path)),
    )
    TorchTrainer(first_steps, scaling_config=scaling, run_config=config).fit()

    found = [torch.load(tmp_path / f"rank-{rank}") for rank in range(2)]
    for number, model in enumerate(models):
        trainer = model.trainer(train, Run())
        # Where encoding draws nothing, the joined batch is the very one that a lone process takes.
        shares = [(0, 1)] if number < len(exact) else [(0, 2), (1, 2)]
        batches = [next(trainer.batches.epoch(0, *share)) for share in shares]
        total = sum(
            batch_loss(trainer.encoder, b, trainer.schedule) * len(b.users) for b in batches
        )
        expected = torch.autograd.grad(total / 101, list(trainer.encoder.parameters()))
        for gradients in found:
            torch.testing.assert_close(gradients[number], list(expected), atol=1e-6, rtol=1e-4)


def test_killed_training_resumes_and_ends_as_one_process_does(address, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    settings = {"width": 8, "epochs": 5}
    model, kept = dying_bpr(tmp_path, fatal_epoch=3, **settings), tmp_path / "kept"
    there = kinrec.fit(LOG, model, ray=address, checkpoint=kept)
    here = kinrec.fit(LOG, kinrec.BPR(**settings))

    notes = [(tmp_path / f"rank-{rank}").read_text().split() for rank in range(2)]
    assert notes[0][1] != notes[1][1]
    # Validation and then the refit. Only the epoch of the death is run twice.
    assert "".join(notes[1][::2]) == "012334" + "01234"
    curves = (map(dict, each.summary["training"]["curve"]) for each in (there, here))
    for point, expected in zip(*curves, strict=True):
        assert point.pop("phase") == expected.pop("phase")
        assert point == pytest.approx(expected, rel=1e-3)
    scores = (each.recommend(each.users)["score"] for each in (there, here))
    np.testing.assert_allclose(*scores, atol=1e-3)

    monkeypatch.setattr(ranks, "_train", None)  # A later run finds it all in the folder.
    assert kinrec.fit(LOG, model, ray=address, checkpoint=kept).summary == there.summary


def test_a_model_for_each_graph_is_the_same_to_the_byte(address, tmp_path, monkeypatch):
    model = kinrec.BGCF(strategy="per-graph", graphs=2, width=8, epochs=2)
    kinrec.fit(LOG, model).save(tmp_path / "here")
    monkeypatch.setattr("kinrec.neural.trainer.Trainer", None)  # Nothing is trained here now.
    kinrec.fit(LOG, model, ray=address).save(tmp_path / "there")
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--device cuda", "has no GPU"),
        ("--set learning_rate=1e6 --set weight_decay=100", "Error: Training bpr diverged"),
    ],
)
def test_a_fit_that_cannot_work_says_why_and_saves_nothing(address, flags, cause, tmp_path):
    flags = ["--model", "bpr", "--ray", address, *flags.split()]
    status, _, err = run("fit", SAMPLE, "-o", tmp_path / "m", *flags)
    assert status == 2
    assert cause in err.splitlines()[-1]
    assert not list(tmp_path.iterdir())
