"""Parts that note in a folder what they do, and kill their own process once."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import kinrec
from kinrec.scoring.base import Scorer


def die_once(folder):
    with suppress(FileExistsError):
        Path(folder, "killed").touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)


@dataclass(frozen=True, eq=False)
class DyingScorer(Scorer):
    scorer: Scorer
    folder: Path
    user: int

    def score(self, histories, k, allowed):
        return self.scorer.score(histories, k, allowed)

    def score_users(self, users, histories, k, allowed):
        if self.user in users:
            die_once(self.folder)
        return self.scorer.score_users(users, histories, k, allowed)

    def bytes_per_row(self, k):
        return self.scorer.bytes_per_row(k)


def dying_bpr(folder, fatal_epoch, **settings):
    """Each rank notes the epochs that it starts and its node, and the second dies at one."""

    def start_epoch(epoch):
        import ray
        from torch import distributed

        with Path(folder, f"rank-{distributed.get_rank()}").open("a") as file:
            print(epoch, ray.get_runtime_context().get_node_id(), file=file)
        if epoch == fatal_epoch and distributed.get_rank() == 1:
            die_once(folder)

    class DyingBPR(kinrec.BPR):
        def encoder(self, graph, seed):
            encoder = super().encoder(graph, seed)
            encoder.start_epoch = start_epoch
            return encoder

    return DyingBPR(**settings)
