"""Surprise's SVD++ and myFM's ordered probit, each as a function from ratings to predictions."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from kinrec.data.ratings import Ratings
from kinrec.data.tokens import item_tokens, user_tokens

# From the users, items and times of pairs to their ratings.
Predict = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_DAY = 86_400


def svdpp(train: Ratings) -> Predict:
    """With its defaults, and the cache of rated items that makes it faster."""
    import pandas as pd
    import surprise

    rated, scale = train.rated, train.scale
    columns = {"user": rated.entry_rows, "item": rated.items, "rating": scale.natural(rated.values)}
    reader = surprise.Reader(rating_scale=(scale.low, scale.high))
    data = surprise.Dataset.load_from_df(pd.DataFrame(columns), reader).build_full_trainset()
    model = surprise.SVDpp(random_state=0, cache_ratings=True).fit(data)
    return lambda users, items, _: np.array(
        [model.predict(user, item).est for user, item in zip(users, items, strict=True)]
    )


def myfm_probit(train: Ratings, extended: bool, rank: int = 10, sweeps: int = 512) -> Predict:
    """Ids and who rated what, as in its authors' examples; `extended` adds days and attributes."""
    import myfm

    rated, marks = train.rated, train.matrix(np.ones(len(train)))
    sides, groups = [], []
    days = np.unique(rated.times // _DAY)
    if extended:
        groups.append(len(days))
    for matrix, tokens in ((marks, user_tokens), (marks.T.tocsr(), item_tokens)):
        shares = sparse.diags_array(np.maximum(np.diff(matrix.indptr), 1) ** -0.5) @ matrix
        parts = [sparse.eye_array(matrix.shape[0]), shares, *[tokens(train.log)] * extended]
        groups += [part.shape[1] for part in parts]
        sides.append(sparse.csr_matrix(sparse.hstack(parts), dtype=float))

    def inputs(users: np.ndarray, items: np.ndarray, times: np.ndarray) -> tuple:
        blocks = [myfm.RelationBlock(users, sides[0]), myfm.RelationBlock(items, sides[1])]
        if not extended:
            return None, blocks
        places = np.minimum(np.searchsorted(days, times // _DAY), len(days) - 1)
        return sparse.eye(len(days), format="csr")[places], blocks

    levels, classes = np.unique(rated.values, return_inverse=True)
    main, blocks = inputs(rated.entry_rows, rated.items, rated.times)
    model = myfm.MyFMOrderedProbit(rank=rank)
    model.fit(main, classes, blocks, n_iter=sweeps, n_kept_samples=sweeps, group_shapes=groups)
    return lambda *pairs: model.predict_proba(*inputs(*pairs)) @ train.scale.natural(levels)
