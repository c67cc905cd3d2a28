import json

import pytest

import kinrec
from commands import run
from kinrec.server import questions

SAME = [
    ({"user": "C001"}, "--user C001"),
    ({"user": "nobody", "k": 3}, "--user nobody -k 3"),
    ({"history": ["COF-01", "gone"]}, "--history COF-01 --history gone"),
    ({"history": ["COF-01"], "basket": False}, "--history COF-01 --no-basket"),
    ({"user": "C002", "history": ["RUN-01"]}, "--user C002 --history RUN-01"),
    ({"user": "C003", "explain": True, "spread": True}, "--user C003 --explain --spread"),
    ({"user": "C003", "explore": 2}, "--user C003 --explore --seed 2"),
    ({"user": "C004", "k": 3, "rerank": 20}, "--user C004 -k 3 --rerank 20"),
    ({"user": "C005", "exclude": ["COF-01"]}, "--user C005 --exclude COF-01"),
    ({"user": "C005", "only": ["COF-09", "RUN-09"]}, "--user C005 --only COF-09 --only RUN-09"),
    ({"user": "C006", "where": ["price<9"]}, "--user C006 --where price<9"),
    ({"user": "C006", "at_most": {"category": 1}}, "--user C006 --at-most category=1"),
    ({"user": "C007", "sold_within": "2d"}, "--user C007 --sold-within 2d"),
    (
        {"user": "C008", "candidates": ["KNI-09", "GAR-08"]},
        "--user C008 --candidate KNI-09 --candidate GAR-08",
    ),
]


def assert_same(entries, table):
    rows = list(table)
    assert rows
    for entry, row in zip(entries, rows, strict=True):
        reasons = [row.pop(name) for name in list(row) if name.startswith("because_")]
        assert entry.get("reasons", []) == [each for each in reasons if each]
        shared = row.keys() - {"user", "rank"}
        assert {name: entry[name] for name in shared} == pytest.approx(
            {name: row[name] for name in shared}, abs=1e-5
        )


def printed(*arguments):
    status, out, err = run(*arguments, "--format", "json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize(("question", "flags"), SAME, ids=[flags for _, flags in SAME])
def test_api_command_and_http_give_the_same_list(client, model_file, question, flags):
    answer, options = client("shop").post("/recommend", json=question).json(), dict(question)
    table = kinrec.load(model_file("shop")).recommend(options.pop("user", None), **options)
    assert_same(answer["items"], table)
    assert_same(answer["items"], printed("recommend", model_file("shop"), *flags.split()))
    assert answer["source"] == table["source"][0]
    assert answer["unknown_users"] == list(table.unknown_users)
    assert answer["unknown_items"] == list(table.unknown_items)


@pytest.mark.parametrize("together", [False, True])
def test_similar_items_are_the_same_too(client, model_file, together):
    path, question = model_file("shop"), {"item": "COF-01", "k": 4, "together": together}
    entries = client("shop").post("/similar", json=question).json()["items"]
    assert_same(entries, kinrec.load(path).similar(**question))
    assert_same(entries, printed("similar", path, "COF-01", "-k", 4, *["--together"] * together))


def test_a_rating_model_predicts_and_takes_ratings(client, model_file):
    model, ratings = kinrec.load(model_file("rating")), {"COF-01": 5, "RUN-01": 1}
    pairs = [("C001", "COF-02", "2026-06-01"), ("new", "COF-02", None), ("C001", "gone", None)]
    asked = [dict(zip(("user", "item", "time"), pair, strict=True)) for pair in pairs]
    answer = client("rating").post("/predict", json={"pairs": asked, "history": ratings}).json()
    assert answer["predictions"] == list(model.predict(pairs, history=ratings))
    assert answer["unknown_items"] == ["gone"]
    listed = client("rating").post("/recommend", json={"history": ratings}).json()
    assert_same(listed["items"], model.recommend(history=ratings))


def test_a_batch_has_a_list_for_each_user_asked_even_a_repeated_or_empty_one(client, model_file):
    http = client("shop")
    taken = http.post("/history", json={"user": "C001"}).json()["items"][0]["item"]
    users = ["C002", "C001", "C001", "nobody", "C002"]
    for options in {"explain": True}, {"only": [taken]}:
        answer = http.post("/recommend/batch", json={"users": users, **options}).json()
        assert answer["unknown_users"] == ["nobody"]
        for user, own in zip(users, answer["lists"], strict=True):
            alone = http.post("/recommend", json={"user": user, **options}).json()
            assert own == {"user": user, "items": alone["items"], "source": alone["source"]}
    assert answer["lists"][1] == {"user": "C001", "items": [], "source": "none"}


def test_odd_ids_stay_exact_and_integers_are_their_text(client, model_file, odd_ids):
    def ask(path, **question):
        return client("odd").post(path, json=question).json()

    everything = ask("/recommend", history=[], k=100)["items"]
    assert sorted(entry["item"] for entry in everything) == sorted(odd_ids)
    for name in odd_ids:
        assert_same(
            ask("/recommend", user=name)["items"], kinrec.load(model_file("odd")).recommend(name)
        )
        found = ask("/search", text=name)
        assert found["users"][0] == found["items"][0]["item"] == name
    for number, text in (7, "7"), (7.0, "7"), (-5, "-5"), (int(odd_ids[-1]), odd_ids[-1]):
        assert ask("/recommend", user=number) == ask("/recommend", user=text)
        assert ask("/recommend", history=[number]) == ask("/recommend", history=[text])
    assert ask("/recommend", user=7) != ask("/recommend", user="007")
    assert ask("/recommend", user=0)["unknown_users"] == ["0"]


def test_search_takes_words_in_any_case_and_counts_users(client, model_file):
    found = client("shop").post("/search", json={"text": "BEANS cof"}).json()
    log = kinrec.load(model_file("shop")).log
    users = set(log.users[log.items == log.item_ids.find(["COF-01"])[0]])
    described = [(each["item"], each["title"], each["popularity"]) for each in found["items"]]
    assert (described, found["users"]) == ([("COF-01", "Coffee beans", len(users))], [])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/recommend", b"", 400, "Invalid JSON"),
        ("/recommend", b'{"user": "\xff"}', 400, "Invalid JSON"),
        ("/recommend", b'{"user": "\\ud800"}', 400, "Invalid JSON"),
        ("/recommend", b"[" * 5000, 400, "Invalid JSON"),
        ("/recommend", b" " * (questions.MAX_BODY_BYTES + 1), 413, "1,048,576 bytes"),
        ("/recommend", [], 422, "object"),
        ("/recommend", {}, 422, '"user", "history"'),
        ("/recommend", {"usr": "a"}, 422, "usr: There is no such field"),
        ("/recommend", {"user": True}, 422, "user: An id is"),
        ("/recommend", {"user": 1e30}, 422, "user: An id is"),
        ("/recommend", {"user": "a", "k": 0}, 422, "k: "),
        ("/recommend", {"user": "a", "k": 1001}, 422, "1000"),
        ("/recommend", {"user": "a", "rerank": 2}, 422, "at least k"),
        ("/recommend", {"user": "a", "where": ["colour=red"]}, 422, "no attribute 'colour'"),
        ("/recommend", {"user": "a", "exclude": ["b"] * 10_001}, 422, "10000"),
        ("/recommend", {"history": "COF-01"}, 422, "history: Give a list"),
        ("/recommend", {"history": ["b"] * 1001}, 422, "1000"),
        ("/recommend", {"history": {"COF-01": 5}}, 422, "takes no ratings"),
        ("/recommend/batch", {"users": ["a"] * 1001}, 422, "1000"),
        ("/recommend/batch", {"users": ["a"] * 1000, "k": 51}, 422, "50,000"),
        ("/recommend/batch", {"users": ["a"] * 101, "spread": True}, 422, "1,000"),
        ("/similar", {"item": "gone"}, 422, "no item 'gone'"),
        ("/predict", {"pairs": [{"user": 1, "item": 2}]}, 422, "--task rating"),
        ("/health", {}, 405, "Method"),
        ("/docs", {}, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_is_told_its_cause(client, path, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = client("shop").post(path, content=content)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_body_of_undeclared_length_has_the_same_limit(client):
    chunks = (b" " * 65536 for _ in range(17))
    assert client("shop").post("/recommend", content=chunks).status_code == 413
