from pathlib import Path

import numpy as np
import pytest

from kinrec.reading import read, read_attributes, read_pairs

DATA = Path(__file__).parents[3] / "shared" / "data"

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="no ../shared/data beside the checkout")


@pytest.mark.parametrize(
    ("name", "events", "users", "kind", "has_times"),
    [
        ("online-retail/online_retail.csv.gz", 541_909, 8082, "count", True),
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


@pytest.mark.parametrize(
    ("name", "role", "rows", "kinds", "first_title"),
    [
        ("ml-100k/u.item", "item", 1682, "t" + "n" * 20, "Toy Story (1995)"),
        ("ml-100k/u.user", "user", 943, "nccc", None),
        ("ml-1m/movies.dat", "item", 3883, "tl", "Toy Story (1995)"),
        ("ml-1m/users.dat", "user", 6040, "cnnc", None),
        ("ml-latest-small/movies.csv", "item", 9742, "lt", "Toy Story (1995)"),
        ("lastfm-hetrec/artists.dat", "item", 17_632, "t", "MALICE MIZER"),
        ("complete-journey/products.parquet", "item", 92_331, "c" * 6, None),
        ("complete-journey/demographics.parquet", "user", 801, "c" * 7, None),
        ("book-crossing/BX-Users.excerpt.csv", "user", 22_816, "nl", None),
    ],
)
def test_real_attributes_need_no_option(name, role, rows, kinds, first_title):
    table = read_attributes(DATA / name, role)
    assert (len(table.ids), "".join(column.kind[0] for column in table.columns)) == (rows, kinds)
    assert (table.titles and table.titles[0]) == first_title


def test_a_real_test_file_gives_a_pair_a_row():
    assert len(read_pairs(DATA / "ml-100k" / "u1.test").times) == 20_000


def test_a_benchmark_keeps_its_order_on_several_threads(pairs):
    path = DATA / "amazon-cds-bgcf" / "train.txt"
    lines = map(str.split, path.read_text().splitlines())
    expected = [(user, item) for user, *items in lines for item in items]
    assert pairs(read(path, threads=4)) == expected
