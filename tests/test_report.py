import re
import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import kinrec
from commands import run
from kinrec.data.ids import Texts
from logs import log_of, planted_log, planted_ratings

ODD = "_<i>$x^$&\"'电"


class Page(HTMLParser):
    def __init__(self, result, folder):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        result.report(folder / "report.html")
        self.feed((folder / "report.html").read_text("utf-8"))
        images = [b64decode(source.partition(",")[2]) for source in self.sources]
        self.charts = ["".join(ElementTree.fromstring(svg).itertext()) for svg in images]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name == "src"]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_keeps_text_as_text(tmp_path):
    log = planted_log(timed=True)
    log = replace(log, titles=Texts.of(f"<u>{item}</u>\0" for item in log.item_ids.tolist()))
    result = kinrec.evaluate(log, {ODD: "itemknn"}, windows=2)
    page = Page(result, tmp_path)
    assert page.text.index(f"{ODD} is better than popular") < page.text.index("Figures")
    assert f"{result.models[ODD]['ndcg@20']:.4f}" in page.text
    assert re.search(r"because of <u>\d-\d+</u>\\x00", page.text)
    assert not page.tags & {"i", "u", "script", "link"}
    assert all(source.startswith("data:") for source in page.sources)
    assert [ODD in chart for chart in page.charts] == [True] * 4


def test_the_trade_off_is_that_of_reranking():
    plain, deep = (kinrec.evaluate(planted_log(), "itemknn", k=5, rerank=n) for n in (None, 15))
    points = plain.details["itemknn"].trade_off
    assert points[5] == pytest.approx(plain.models["itemknn"])
    assert points[15] == pytest.approx(deep.models["itemknn"])


def test_a_rating_report_with_a_tie_and_a_loss_curve(tmp_path):
    result = kinrec.evaluate(planted_ratings()[0], {"twin": "bias"})
    curve = [{"phase": "final", "epoch": epoch, "loss": 1 / epoch} for epoch in (1, 2)]
    result.details["twin"] = result.details["twin"]._replace(curve=curve)
    page = Page(result, tmp_path)
    assert "No clear winner" in page.text
    assert "predicted rating" in page.charts[1]
    assert "final run" in page.charts[2]


def test_one_model_and_one_user(tmp_path):
    result = kinrec.evaluate(log_of("u,a v,a v,b"), "popular", test=log_of("u,b"))
    text = Page(result, tmp_path).text
    assert "Only popular was evaluated" in text
    assert not re.search(r"\bnan\b", text)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("r.csv", "end in .html"), ("no/r.html", "no folder"), ("r.html", "pip install jinja2")],
)
def test_a_report_is_refused_before_the_log_is_read(tmp_path, monkeypatch, path, cause):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    status, _, err = run("evaluate", tmp_path / "absent.csv", "--report", tmp_path / path)
    assert (status, cause in err) == (2, True)
