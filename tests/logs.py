"""Small logs for tests."""

from pathlib import Path

import numpy as np

from kinrec.data.attributes import Attribute, Attributes
from kinrec.data.ids import Ids
from kinrec.data.log import Log
from kinrec.kernels.rows import Rows

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "examples" / "generated_orders.csv"
NUM_TASTES = 6
ITEMS_PER_TASTE = 20


def make_log(users, items, times=None, values=None, value_kind=None, **more):
    user_ids, users = np.unique([str(user) for user in users], return_inverse=True)
    item_ids, items = np.unique([str(item) for item in items], return_inverse=True)
    return Log(
        Ids.of(user_ids.tolist()),
        Ids.of(item_ids.tolist()),
        users.astype(np.int32),
        items.astype(np.int32),
        None if times is None else np.array(times, float),
        None if values is None else np.array(values, float),
        value_kind,
        **more,
    )


def log_of(text, value_kind=None, **more):
    """A log from "user,item[,value[,time]]" events separated by spaces."""
    users, items, *numbers = zip(*(event.split(",") for event in text.split()), strict=True)
    values, times = [*numbers, None, None][:2]
    return make_log(users, items, times, values if value_kind else None, value_kind, **more)


def planted_log(num_users=360, timed=False, seed=0):
    """User u takes eight items of taste u % NUM_TASTES, named "taste-number", and a stray one."""
    rng = np.random.default_rng(seed)
    users, items = [], []
    for user in range(num_users):
        own = rng.choice(ITEMS_PER_TASTE, 8, replace=False)
        items += [f"{user % NUM_TASTES}-{number}" for number in own]
        items.append(f"{rng.integers(NUM_TASTES)}-{rng.integers(ITEMS_PER_TASTE)}")
        users += [user] * 9
    return make_log(users, items, rng.random(len(users)) * 1e6 if timed else None)


def random_log(num_users, num_items, num_events, seed=0, timed=False, counted=False):
    """Heavy-tailed items, and with `counted` some pairs that net to no positive."""
    rng = np.random.default_rng(seed)
    return make_log(
        rng.integers(num_users, size=num_events),
        (num_items * rng.random(num_events) ** 2).astype(int),
        rng.integers(50, size=num_events) if timed else None,
        rng.choice([-1, 1, 1, 2, 9], num_events) if counted else None,
        "count" if counted else None,
    )


def seen_by(log, user):
    (row,) = log.user_ids.find([str(user)])
    return set(log.item_ids.take(log.items[log.users == row]))


def dense(graph, column="weights"):
    size = len(graph.offsets) - 1
    matrix = np.zeros((size, size))
    rows = np.repeat(np.arange(size), np.diff(graph.offsets))
    matrix[rows, graph.neighbours] = getattr(graph, column)
    return matrix


def planted_ratings(num_users=300, seed=0):
    """User u likes the items of taste u % 3. Returns a log, and other pairs with their ratings."""
    rng = np.random.default_rng(seed)
    users, items = np.nonzero(rng.random((num_users, 60)) < 0.4)
    means = 2.3 + 2 * (users % 3 == items % 3) + rng.normal(0, 0.3, num_users)[users]
    values = np.clip(np.rint(means + rng.normal(0, 0.5, len(users))), 1, 5)
    names = np.array([f"{item % 3}-{item // 3}" for item in items])
    held = rng.permutation(len(users))[:600]
    kept = np.setdiff1d(np.arange(len(users)), held)
    log = make_log(users[kept], names[kept], values=values[kept], value_kind="rating")
    return log, [(str(users[at]), str(names[at])) for at in held], values[held]


def attributes(categories, **numbers):
    """A table with the column "kind" from {id: category}, and number columns from {id: number}."""
    names = sorted(categories)
    values, codes = np.unique([categories[name] for name in names], return_inverse=True)
    rows = Rows(np.arange(len(names) + 1), codes.astype(np.uint32))
    columns = [Attribute("kind", "category", Ids.of(values.tolist()), rows, np.empty(0))]
    none = Rows(np.zeros(len(names) + 1, np.int64), np.empty(0, np.uint32))
    for column, own in numbers.items():
        cells = np.array([own.get(name, np.nan) for name in names], float)
        columns.append(Attribute(column, "number", Ids.of([]), none, cells))
    return Attributes(Ids.of(names), tuple(columns))
