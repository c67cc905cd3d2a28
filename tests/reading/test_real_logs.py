from pathlib import Path

import numpy as np
import pytest

from kinrec.reading import read

DATA = Path(__file__).parents[3] / "shared" / "data"

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="no ../shared/data beside the checkout")


@pytest.mark.parametrize(
    ("name", "events", "users", "kind", "has_times"),
    [
        ("online-retail/online_retail.csv.gz", 406_829, 4372, "count", True),
        ("complete-journey/transactions.parquet", 1_469_307, 2469, "count", True),
        ("lastfm-hetrec/user_artists.dat", 92_834, 1892, "count", False),
        ("ml-100k/u.data", 100_000, 943, "rating", True),
        ("ml-1m/ml-1m_sample.dat", 10_000, 70, "rating", True),
        ("ml-latest-small/ratings.csv", 100_836, 610, "rating", True),
        ("book-crossing/BX-Book-Ratings.excerpt.csv", 39_268, 4287, "rating", False),
        ("retailrocket/view_ecommerce.dat", 78_371, 3423, None, False),
    ],
)
def test_real_logs_need_no_option(name, events, users, kind, has_times):
    log = read(DATA / name)
    assert (len(log), len(log.user_ids), log.value_kind) == (events, users, kind)
    assert (log.times is not None and np.isfinite(log.times).all()) == has_times


def test_a_benchmark_keeps_its_order_on_several_threads(pairs):
    path = DATA / "amazon-cds-bgcf" / "train.txt"
    lines = map(str.split, path.read_text().splitlines())
    expected = [(user, item) for user, *items in lines for item in items]
    assert pairs(read(path, threads=4)) == expected
