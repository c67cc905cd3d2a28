"""The script that one would write with pandas and implicit, as a peer of the command.

python script.py fit LOG MODEL | user MODEL ID | similar MODEL ID | all MODEL FILE
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

K = 20


def fit(log: str, path: str) -> None:
    frame = pd.read_csv(log).query("rating >= 3")
    (rows, users), (columns, items) = pd.factorize(frame["userId"]), pd.factorize(frame["movieId"])
    matrix = csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
    model = AlternatingLeastSquares(256, 100, 30, random_state=0)
    model.fit(matrix, show_progress=False)
    Path(path).write_bytes(pickle.dumps((model, matrix, users, items)))


def ask(question: str, path: str, argument: str) -> None:
    model, matrix, users, items = pickle.loads(Path(path).read_bytes())
    if question == "all":
        found, scores = model.recommend(np.arange(len(users)), matrix, N=K)
        columns = {"user": users.repeat(K), "item": items[found.ravel()], "score": scores.ravel()}
        pd.DataFrame(columns).to_csv(argument, index=False)
        return
    if question == "user":
        row = users.get_loc(int(argument))
        found, scores = model.recommend(row, matrix[row], N=K)
    else:
        found, scores = model.similar_items(items.get_loc(int(argument)), N=K)
    pd.DataFrame({"item": items[found], "score": scores}).to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        if sys.argv[1] == "fit":
            fit(*sys.argv[2:])
        else:
            ask(*sys.argv[1:])
