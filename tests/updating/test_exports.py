"""Later exports are read as the first was, and each event counts once."""

import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinrec
from commands import run
from kinrec.updating.intake import READING_KEYWORDS
from logs import ROOT, SAMPLE, log_of

pytestmark = pytest.mark.filterwarnings("ignore:The log has grown")


@pytest.fixture
def write(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text.replace(" ", "\n").replace("~", " ") + "\n")
        return path

    return write


@pytest.fixture
def fit(write):
    return lambda text, **options: kinrec.fit(
        kinrec.read(write(text), **options), "popular", check=False
    )


def lines_of(log):
    columns = log.user_ids.take(log.users), log.item_ids.take(log.items), log.values, log.times
    return sorted(zip(*columns, strict=True))


_LINES = st.tuples(
    st.sampled_from("ab"), st.sampled_from("xy"), st.integers(1, 2), st.integers(0, 3)
)


@given(st.lists(_LINES, min_size=2, max_size=20), st.data())
def test_overlapping_exports_give_the_whole_log(lines, data):
    lines.sort(key=lambda line: line[3])
    cut = data.draw(st.integers(1, len(lines)))  # Also in the middle of one moment.
    start = data.draw(st.integers(0, lines[min(cut, len(lines) - 1)][3]))

    def log(part):
        return log_of(" ".join(",".join(map(str, line)) for line in part), "count")

    first = kinrec.fit(log(lines[:cut]), "popular", check=False)
    model = kinrec.update(first, log([line for line in lines if line[3] >= start][::-1]))
    assert lines_of(model.log) == lines_of(log(lines))


def test_an_event_with_another_value_is_skipped_and_counted(fit, write):
    model = fit("user,item,qty,time a,x,1,5 b,y,1,6")
    last = kinrec.update(model, write("user,item,qty,time a,x,3,5")).summary["updates"]["last"]
    assert (last["added"], last["skipped"], last["differing"]) == (0, 1, 1)


@pytest.mark.filterwarnings("ignore:.* of the added events")
def test_files_without_times_are_known_by_their_digests(fit, write):
    model = fit("user,item,event a,x,view b,y,buy")
    for text, size in ("b,y,buy a,x,view", 2), ("a,x,view", 3), ("a,x,view", 3), ("a,x,buy", 4):
        model = kinrec.update(model, write("user,item,event " + text))
        assert len(model.log) == size


def test_a_small_file_is_not_guessed_anew(fit, write):
    model = fit(
        "who,what,score,time,kind,shop a,x,1,5,view,07 a,y,5,900000,buy,9 b,x,4,7,view,9",
        user_column="who",
        item_column="what",
        event_column="kind",
        value_kind="rating",
        context_columns=["shop", "hour"],
    )
    log = kinrec.update(model, write("shop,kind,time,score,what,who 9,View,30000,10,y,c")).log
    assert (log.value_kind, log.positive_from, log.goal) == ("rating", 3, "buy")
    assert (log.times[-1], log.values[-1], log.type_names[log.types[-1]]) == (30000, 10, "view")
    assert [each.values[each.rows.entries[-1]] for each in log.context] == ["9", "08"]


def test_every_keyword_of_the_reader_is_taken():
    assert set(inspect.signature(kinrec.read).parameters) == {
        "source",
        "threads",
        *READING_KEYWORDS,
    }


def test_a_file_without_a_header_has_the_first_ones_positions(fit, write):
    model = fit("x,a,2 y,b,3", user_column=2, item_column=1)
    assert kinrec.update(model, write("z,c,1")).users == ["a", "b", "c"]


def test_an_ambiguous_date_is_refused_and_its_format_remembered(fit, write):
    model = fit("user,item,date a,x,2026-01-25 b,y,2026-01-26")
    with pytest.raises(kinrec.KinrecError, match="--time-format"):
        kinrec.update(model, write("user,item,date a,y,01/02/2026"))
    model = kinrec.update(model, write("user,item,date a,y,01/02/2026"), time_format="day-first")
    model = kinrec.update(model, write("user,item,date b,x,03/02/2026"))
    assert model.summary["log"]["last_time"] == "2026-02-03 00:00:00"


@pytest.mark.parametrize(
    ("first", "later", "options", "cause"),
    [
        ("user,item,time a,x,1 b,y,2", "user,item a,y", {}, "has no times"),
        ("user,item,qty a,x,1 b,y,2", "user,item a,y", {}, "has no values"),
        ("user,item,order a,x,1 b,y,2", "user,item a,y", {}, "has no orders"),
        ("user,item,event a,x,buy b,y,view", "user,item a,y", {}, "has no types"),
        ("user,item,event a,x,buy b,y,view", "user,item,event a,y,cart", {}, "the type 'cart'"),
        ("user,item,event a,x,buy", "user,item,event a,y,buy a,z,view", {}, "several types"),
        ("user,item a,x", "left,right ann,tea", {}, "may be a header"),
        ("user,item a,x", "user,item a,y", {"repeats": True}, "--repeats is settled"),
        ("user,item a,x", "user,item a,y", {"min_count": 2}, "--min-count is settled"),
        ("user,item a,x", "user,item a,y", {"forget": "a"}, "No positive pair would be left"),
        ("user,item a,x", "user,item a,y", {"colour": 1}, "no option 'colour'"),
    ],
)
def test_what_does_not_fit_is_refused(fit, write, first, later, options, cause):
    with pytest.raises(kinrec.KinrecError, match=cause):
        kinrec.update(fit(first), write(later), **options)


def test_attribute_rows_are_added_and_replaced(fit, write):
    model = fit("user,item a,x b,y", items=write("item,brand,price x,acme,1 y,zed,20"))
    model = kinrec.update(model, items=write("item,brand y,ACME z,acme"))
    assert sorted(model.recommend("c", where="brand=acme").columns["item"]) == ["x", "y", "z"]
    assert list(model.recommend("c", where="price>5").columns["item"]) == ["y"]
    with pytest.warns(UserWarning, match="no attribute size"):
        same = kinrec.update(model, items=write("item,brand,size z,acme,1"))
    assert same.ranker is model.ranker


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The sample with orders and a private customer, in two exports that overlap."""
    folder = tmp_path_factory.mktemp("shop")
    head, *rows = SAMPLE.read_text().splitlines()
    rows = [f"{row},{row.split(',')[1]}{row[:7]},web".replace("C001", "secret") for row in rows]
    rows = [row.replace(",web", ",secret-till") if "secret" in row else row for row in rows]
    early = [row for row in rows[:-100] if "COF-02" not in row]
    later = rows[-300:] + [row for row in rows[:-300] if "COF-02" in row or "secret" in row]
    for name, part in ("all", rows), ("early", early), ("later", later):
        (folder / f"{name}.csv").write_text("\n".join([head + ",order_id,till", *part]))
    people = (ROOT / "examples/generated_customers.csv").read_text()
    (folder / "users.csv").write_text(people.replace("C001,81,country", "secret,81,secret-town"))
    flags = "--items", ROOT / "examples/generated_products.csv", "--users", folder / "users.csv"
    flags += "--context-column", "till", "--set", "width=16", "--exclude", "BAK-07"
    assert run("fit", folder / "early.csv", *flags, "-o", folder / "m").status == 0
    return folder


def test_the_command_updates_every_part(shop, tmp_path):
    status, _, err = run("update", shop / "m", shop / "later.csv", "-o", tmp_path / "m")
    assert (status, "Skipped" in err) == (0, True), err
    old, new = kinrec.load(shop / "m"), kinrec.load(tmp_path / "m")
    assert lines_of(new.log) == lines_of(kinrec.read(shop / "all.csv"))
    assert new.summary["log"]["events"] == len(new.log)
    assert new.ranker.scorer.segments is not None
    for model, source in (old, "attributes"), (new, "similar"):
        assert model.similar("COF-02").columns["source"][0] == source
    assert "COF-02" in new.recommend(history=["COF-01"], explain=True).columns["item"]
    assert "COF-02" in new.similar("COF-01", together=True).columns["item"]
    assert "COF-02" not in old.similar("COF-01", together=True).columns["item"][:5]
    lists = [each.recommend(old.users[:400]).columns["probability"] for each in (old, new)]
    assert np.mean(lists[1]) == pytest.approx(np.mean(lists[0]), rel=0.2)
    assert run("inspect", tmp_path / "m").status == 0


def test_an_item_with_only_attributes_can_be_recommended(shop, write):
    row = "product_id,title,category,tags,price NEW-1,Coffee~cup,coffee,indoors,9"
    model = kinrec.update(kinrec.load(shop / "m"), items=write(row))
    table = model.recommend(history=["COF-01"], only="NEW-1").columns
    assert (table["title"], table["source"]) == (["Coffee cup"], ["personal"])


def test_a_forgotten_user_leaves_no_bytes_and_their_overlap_counts_once(shop, tmp_path):
    arguments = "--forget", "secret", "--forget", "nobody", "-o", tmp_path / "m"
    status, _, err = run("update", shop / "m", shop / "later.csv", *arguments)
    count = (shop / "all.csv").read_text().count(",secret,")
    assert (status, f"1 users and {count} events" in err, "'nobody'" in err) == (0, True, True)
    assert b"secret-town" in (shop / "m").read_bytes()
    assert b"secret" not in (tmp_path / "m").read_bytes()
    model = kinrec.load(tmp_path / "m")
    bank = model.ranker.scorer.bank
    assert len(bank.donors.items_of.entries) == np.count_nonzero(model.ranker.histories.strengths)
    assert model.recommend("secret").unknown_users == ("secret",)


def test_a_forgotten_users_own_item_leaves_no_earlier_title(fit, tmp_path):
    own = "gone,secret,1,secret-old gone,secret,5,secret-new gone,secret,6,secret-new"
    model = fit(f"user,item,time,title a,x,1,cup b,y,2,pot {own}")
    kinrec.update(model, forget="gone", output=tmp_path / "m")
    assert b"secret" not in (tmp_path / "m").read_bytes()


def test_a_rule_that_leaves_no_item_is_refused(fit):
    with pytest.raises(kinrec.KinrecError, match="leave no item"):
        kinrec.update(fit("user,item a,x b,y"), only="misspelled")


def test_a_rules_flag_replaces_only_that_rule(shop, tmp_path):
    path = tmp_path / "m"
    path.write_bytes((shop / "m").read_bytes())
    for flags, rules in [
        (["--where", "price<9"], {"exclude": ["BAK-07"], "where": ["price<9"]}),
        (["--exclude", "COF-01"], {"exclude": ["COF-01"], "where": ["price<9"]}),
        (["--clear-rules", "--rerank", "50"], {"rerank": 50}),
    ]:
        assert run("update", path, *flags).status == 0
        assert kinrec.load(path).summary["rules"] == rules
    for flags in ["--where", "colour=red"], [], [SAMPLE], ["--clear-rules", "-o", shop / "all.csv"]:
        assert run("update", path, *flags).status == 2
    assert kinrec.load(path).summary["rules"] == {"rerank": 50}


def test_a_log_whose_times_the_model_lacks_is_known_by_its_digest(fit):
    later = log_of("a,y,1,5 c,x,1,6")
    model = kinrec.update(fit("user,item a,x b,y"), later)
    assert len(kinrec.update(model, later).log) == len(model.log) == 4


@pytest.mark.filterwarnings("error:Users were added")
def test_an_overlap_that_brings_a_forgotten_user_back_is_reported(fit, write):
    first = "user,item,time a,x,2026-01-01 gone,x,2026-01-02 b,y,2026-01-02"
    model = kinrec.update(fit(first), forget="gone")
    later = write(first + " a,y,2026-01-01 new,y,2026-01-03")
    with pytest.warns(UserWarning, match="--forget: 'gone'. If"):
        kinrec.update(model, later)
    assert kinrec.update(model, later, forget="gone").users == ["a", "b", "new"]


@pytest.mark.filterwarnings("error:.* of the added events")
def test_a_growing_file_without_times_is_reported(fit, write):
    model = fit("user,item a,x b,y b,x")
    with pytest.warns(UserWarning, match="3 of the added events repeat"):
        kinrec.update(model, write("user,item a,x b,y b,x c,x"))
    assert len(kinrec.update(model, write("user,item a,x a,y c,x")).log) == 6


def test_the_fits_order_of_day_and_month_holds_and_a_quiet_day_is_no_error(fit, write):
    model = kinrec.update(
        fit("user,item,date a,x,25/01/2026"), write("user,item,date a,y,01/02/2026")
    )
    assert model.summary["log"]["last_time"].startswith("2026-02-01")
    assert len(kinrec.update(model, write("user,item,date")).log) == 2


def test_an_id_that_the_model_knows_is_not_respelled(write):
    model = kinrec.fit(write("user,item a,250 a,250.00 b,250.01 b,NA b,x"), "itemknn")
    log = kinrec.update(model, write("user,item z,250.00 z,NA")).log
    own = log.items[log.users == log.user_ids.find(["z"])[0]]
    assert sorted(log.item_ids.take(own)) == ["250.00", "NA"]
