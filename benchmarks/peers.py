"""implicit's ALS, tuned on a holdout of the training part and scored by kinrec's metrics."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

from kinrec.data.interactions import Interactions
from kinrec.data.split import Targets, hold_out, latest_events, random_events
from kinrec.evaluation.metrics import list_metrics
from kinrec.runtime.threads import available_threads

K = 20
SEARCH_USERS = 4000


@dataclass(frozen=True)
class Settings:
    """With `decay`, pairs fade with age and scores are multiplied by a power of recent counts."""

    width: int = 256
    regularisation: float = 100
    confidence: float = 30
    decay: float | None = None
    trend_power: float = 0


THREE_POINTS = [Settings(256, *point) for point in ((30, 10), (100, 30), (300, 100))]
TIME_AWARE = [
    Settings(width, *point, decay, power)
    for width, point, decay, power in product(
        (64, 256), ((10, 10), (30, 10), (100, 30)), (0.1, 0.3), (0.1, 0.25, 0.5)
    )
]


def as_implicit(matrix: csr_array) -> csr_matrix:
    parts = matrix.data, matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    return csr_matrix(parts, matrix.shape)


class Implicit:
    def __init__(self, train: Interactions, settings: Settings, sweeps: int = 15) -> None:
        weights = None
        if settings.decay:
            weights = 0.05 + np.exp(-train.histories.ages / settings.decay)
        self.matrix = as_implicit(train.matrix(weights))
        # implicit asks for one BLAS thread while its own pool runs.
        with threadpool_limits(1, "blas"):
            self.model = AlternatingLeastSquares(
                settings.width,
                settings.regularisation,
                settings.confidence,
                iterations=sweeps,
                num_threads=available_threads(),
                random_state=0,
            )
            self.model.fit(self.matrix, show_progress=False)
        if settings.trend_power:
            trend = (train.recent_popularity(0.05) + 0.05) ** settings.trend_power
            self.model.item_factors *= trend[:, None]

    def lists(self, users: np.ndarray, blas_threads: int = 1) -> np.ndarray:
        with threadpool_limits(blas_threads, "blas"):
            return self.model.recommend(users, self.matrix[users], N=K)[0]

    def per_user(self, train: Interactions, targets: Targets) -> dict[str, np.ndarray]:
        metrics = list_metrics(self.lists(targets.users), train, targets, slice(None), K)
        return {f"{name}@{K}": values for name, values in metrics.items()}


def search(train: Interactions) -> Settings:
    """The best settings on a tenth of the training part: the latest, where it has times."""
    timed = train.first_ages is not None
    held = latest_events(train.log, 0.1) if timed else random_events(train, 0.1, seed=0)
    split = hold_out(train.log, held)
    targets = split.targets.sample(SEARCH_USERS, seed=0)

    def quality(settings: Settings) -> float:
        return Implicit(split.train, settings).per_user(split.train, targets)[f"ndcg@{K}"].mean()

    return max(TIME_AWARE if timed else THREE_POINTS, key=quality)
