import numpy as np
from scipy.sparse import csr_array

from kinrec.graphs.directions import leading_directions


def test_they_are_the_singular_vectors_and_zeros_beyond_the_rank():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(50, 3)) * [9, 3, 1]) @ rng.normal(size=(3, 40))
    found = leading_directions(csr_array(matrix, dtype="f4"), 5, seed=0)
    expected = np.linalg.svd(matrix)[2][:3]
    np.testing.assert_allclose(np.abs(expected @ found[:, :3]), np.eye(3), atol=1e-3)
    assert not found[:, 3:].any()
