import os

import pytest

from benchmarks.isolation import NO_NAMESPACE, is_isolated, two_nodes

# Only `python -m tests.cluster` collects them.
collect_ignore_glob = [] if "KINREC_CLUSTER_TESTS" in os.environ else ["*"]


@pytest.fixture(scope="session", autouse=True)
def address():
    if not is_isolated():
        pytest.skip(NO_NAMESPACE)
    with two_nodes() as head:
        yield head
