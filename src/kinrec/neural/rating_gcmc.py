"""Training GC-MC on ratings. Each step predicts one fold of the ratings from the others."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from kinrec.data.ratings import Ratings
from kinrec.kernels.rows import offsets_of
from kinrec.neural.dense import as_array, draw_masks, dropped, serial_torch
from kinrec.neural.descent import Descent
from kinrec.neural.devices import checked_device, seeded
from kinrec.ratings.gcmc import MAX_TARGETS, Decoder, Dense, GCMCRater, links, nearest_levels
from kinrec.runtime.run import Run

_FOLDS = 5
_FORMS = 2
_SPREAD = 0.02
# Adam moves every weight about as far in a step, and messages have further to go than the rest.
_MESSAGE_GAIN = 4.0


class Side(nn.Module):
    """The encoder of users or of items: a convolution for each level, then a dense layer."""

    def __init__(
        self, receivers: np.ndarray, senders: np.ndarray, grades: np.ndarray, shape: tuple[int, ...]
    ) -> None:
        """`shape` is the numbers of receivers, levels, senders, hidden and output features."""
        super().__init__()
        self.num_receivers, levels, num_senders, width, outputs = shape
        self.order = np.argsort(receivers, kind="stable")
        self.edges = receivers[self.order], senders[self.order], grades[self.order]
        self.steps = nn.Parameter(torch.randn(levels, num_senders, width) * _SPREAD)
        self.weights = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def messages(self) -> Tensor:
        """A level's weights are those of the level below plus a step, so that levels share them."""
        levels, _, width = self.steps.shape
        below = self.steps.new_full((levels, levels), _MESSAGE_GAIN).tril()
        return (below @ self.steps.flatten(1)).view(-1, width)

    def forward(self, shown: np.ndarray, dropout: float, rng: np.random.Generator) -> Tensor:
        """Each receiver's encoding, from the ratings that a boolean mask shows."""
        levels, num_senders, width = self.steps.shape
        kept = np.flatnonzero(shown[self.order])
        receivers, senders, grades = (part[kept] for part in self.edges)
        offsets = offsets_of(np.bincount(receivers, minlength=self.num_receivers))
        edges = links(offsets, senders, grades, np.bincount(senders, minlength=num_senders), levels)
        columns, starts, weights = (
            torch.from_numpy(part).to(self.steps.device)
            for part in (edges.indices, edges.indptr[:-1], edges.data)
        )
        sums = nn.functional.embedding_bag(
            columns, self.messages(), starts, mode="sum", per_sample_weights=weights
        )
        sums = dropped(sums, draw_masks(dropout, len(sums), width, rng))
        return Dense(self.weights, self.bias)(sums)


def train_gcmc(
    ratings: Ratings,
    levels: np.ndarray,
    widths: tuple[int, int],
    dropouts: tuple[float, float],
    descent: Descent,
    run: Run,
) -> tuple[GCMCRater, list[float]]:
    """`widths` are the convolution's and an encoding's; `dropouts` are of edges and features."""
    edge_dropout, dropout = dropouts
    device, rng, rated = checked_device(run.device), np.random.default_rng(run.seed), ratings.rated
    users, items = rated.entry_rows, rated.items.astype(np.int64)
    grades, (hidden, width) = nearest_levels(levels, rated.values), widths
    sizes = ratings.num_users, len(levels), ratings.num_items
    with seeded(run.seed), serial_torch():
        of_users = Side(users, items, grades, (*sizes, hidden, _FORMS * width)).to(device)
        of_items = Side(items, users, grades, (*sizes[::-1], hidden, width)).to(device)
    # The forms start as a line and a parabola over the levels, and the bias as their shares.
    powers = np.linspace(-1, 1, len(levels)) ** np.arange(1, _FORMS + 1)[:, None]
    shares = np.log((np.bincount(grades, minlength=len(levels)) + 1) / len(grades))
    decoder = Decoder(
        *(nn.Parameter(torch.tensor(part).float().to(device)) for part in (powers, shares))
    )
    examples = torch.from_numpy(np.stack([users, items, grades])).to(device)

    def epoch_losses(epoch: int) -> Iterator[Tensor]:
        count = min(max(_FOLDS, -(-len(ratings) // MAX_TARGETS)), len(ratings))
        for targets in np.array_split(rng.permutation(len(ratings)), count):
            shown = rng.random(len(ratings)) >= edge_dropout
            shown[targets] = False
            rows, columns, wanted = examples[:, np.sort(targets)]
            logits = decoder(
                of_users(shown, dropout, rng).index_select(0, rows),
                of_items(shown, dropout, rng).index_select(0, columns),
            )
            yield nn.functional.cross_entropy(logits, wanted)

    curve = descent.run([*of_users.parameters(), *of_items.parameters(), *decoder], epoch_losses)
    with serial_torch(), torch.no_grad():
        encoded = of_items(np.ones(len(ratings), bool), 0, rng)
        parts = of_users.messages(), of_users.weights, of_users.bias, encoded, *decoder
        messages, weights, bias, vectors, *mixed = (as_array(part.cpu()) for part in parts)
    dense = Dense(weights, bias)
    return GCMCRater(levels, ratings.item_counts, messages, dense, vectors, Decoder(*mixed)), curve
