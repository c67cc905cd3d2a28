"""Whether probabilities, spreads and reasons say what they claim."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

import kinrec
from benchmarks import datasets, logs
from benchmarks.report import header, row
from kinrec.data.split import Split, hold_out, random_events
from kinrec.evaluation.metrics import list_metrics
from kinrec.evaluation.reliability import for_test, reliability
from kinrec.kernels.rows import Histories, offsets_of
from kinrec.runtime.run import Run
from kinrec.scoring import details
from kinrec.scoring.ranking import Ranker

K = 20
_USERS = 3000
_EXPLAINED_USERS = 300


def run(options: Namespace) -> None:
    beauty = datasets.load(options.data, "beauty").train
    splits = {
        "Beauty": hold_out(beauty.log, random_events(beauty, 0.1, seed=2027)),
        "online-retail": next(logs.windows(logs.retail(options.data))),
    }
    header(
        "Log",
        "Model",
        "Predicted over actual hits",
        "in the top tenth",
        "Score lost without the reasons",
        "without random items",
        "Spread over score",
        "LogLoss saved by the spread",
        "NDCG@20 under `--explore`",
    )
    for name, split in splits.items():
        for model in (
            kinrec.FilterBank(),
            kinrec.BGCF(epochs=12),
            kinrec.ALS(),
            kinrec.EASE(),
            kinrec.ItemKNN(),
        ):
            ranker = for_test(model.build(split.train, Run(), check=True).ranker, split)
            found = reliability(ranker, split, 0)
            top = found["tenths"]["predicted"][-1] / found["tenths"]["actual"][-1]
            spread = _spread(ranker, split) if ranker.scorer.drawn(0) else ("", "", "")
            hits = f"{found['predicted'] / found['actual']:.2f}", f"{top:.2f}"
            row(name, model.name, *hits, *_reasons(ranker, split), *spread)


def _reasons(ranker: Ranker, split: Split) -> list[str]:
    """The mean fall in the first item's score without its reasons, and as many random items."""
    rng, falls = np.random.default_rng(0), ([], [])
    for user in rng.permutation(split.train.customers)[:_EXPLAINED_USERS]:
        history = ranker.histories.take(user[None])
        ranking = ranker.rank(history, 1)
        named = np.isin(history.items, details.reasons(ranker.scorer, history, ranking))
        if named.all() or not named.any():
            continue
        allowed = np.arange(split.train.num_items) == ranking.items[0, 0]
        for way, removed in enumerate((named, rng.permutation(named))):
            rest = Histories(
                offsets_of(np.sum(~removed)[None]), *(part[~removed] for part in history[1:])
            )
            after = ranker.rank_all(rest, allowed, None)
            falls[way].append(1 - after.scores[0, 0] * after.num_personal[0] / ranking.scores[0, 0])
    return [f"{np.mean(each):.1%}" for each in falls]


def _spread(ranker: Ranker, split: Split) -> tuple[str, str, str]:
    """Hits are predicted from the probability, and from it and the spread, on other users."""
    targets = split.targets.sample(_USERS, seed=0)
    histories = ranker.histories.take(targets.users)
    ranking = ranker.rank_users(targets.users, K)
    personal = np.arange(K) < ranking.num_personal[:, None]
    relative = (
        details.spreads(ranker, histories, targets.users, ranking) / np.abs(ranking.scores)
    )[personal]
    chances, hits = ranking.chances[personal], targets.hits(ranking.items)[personal]
    features = np.column_stack([np.log(chances / (1 - chances)), np.log(relative + 1e-4)])
    losses = []
    for columns in features[:, :1], features:
        folds = {"groups": np.nonzero(personal)[0], "cv": GroupKFold(5), "method": "predict_proba"}
        losses.append(
            log_loss(hits, cross_val_predict(LogisticRegression(), columns, hits, **folds))
        )
    explored = replace(ranker, scorer=ranker.scorer.drawn(0)).rank_users(targets.users, K)
    plain, drawn = (
        list_metrics(each.items, split.train, targets, slice(None), K)["ndcg"].mean()
        for each in (ranking, explored)
    )
    return (
        f"{np.median(relative):.1%}",
        f"{1 - losses[1] / losses[0]:.2%}",
        f"{drawn / plain - 1:+.0%}",
    )
