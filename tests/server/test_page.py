"""The page, in Chromium, against the real command."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import kinrec

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OFFLINE += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def open_page(model_file, serving, tmp_path_factory, eventually, key):
    """One server with a key, whose model each test replaces."""
    folder = tmp_path_factory.mktemp("page")
    path = shutil.copyfile(model_file("small"), folder / "shop.kinrec")
    (folder / "key").write_text(f"\ufeff{key}\r\n", "utf-8")
    with (
        serving(path, "--api-key-file", folder / "key") as (_, http),
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser,
    ):

        @contextmanager
        def opened(name):
            before = http.get("/health").json()["version"]
            shutil.copyfile(model_file(name), path)
            eventually(lambda: http.get("/health").json()["version"] != before)
            page, faults, urls = browser.new_page(), [], []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "401" in line.text or faults.append(line.text))
            page.on("request", lambda request: urls.append(request.url))
            response = page.goto(str(http.base_url))
            assert "default-src 'none'" in response.headers["content-security-policy"]
            for given, shown in ("wrong", "#problem"), (key, "#list li"):
                page.fill("#key", given)
                page.press("#key", "Enter")
                expect(page.locator(shown).first).to_be_visible()
            yield page, kinrec.load(path)
            expect(page.locator("#problem")).to_be_hidden()
            page.close()
            assert faults == []
            assert all(url.startswith(str(http.base_url)) for url in urls)

        yield opened


def choose(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")
    expect(page.locator("#search")).to_have_value("")


def expect_list(page, table, column="title", where="#list"):
    expect(page.locator(f"{where} .name")).to_have_text(table[column])


def test_a_user_a_basket_and_the_dial(open_page):
    with open_page("shop") as (page, model):
        choose(page, "C001")
        expect_list(page, table := model.recommend("C001", explain=True))
        first = page.locator("#list li").first
        expect(first).to_contain_text(f"{table['probability'][0]:.1%}")
        (reason,) = model.log.titles.take(model.item_ids.find(table["because_1"][:1]))
        expect(first).to_contain_text(f"Because of {reason}")

        choose(page, "running shoes")
        expect_list(page, model.recommend("C001", history="RUN-01"))
        expect_list(page, model.similar("RUN-01", 6), where="#similar")
        expect_list(page, model.similar("RUN-01", 6, together=True), where="#together")
        page.click("#clear-user")
        expect_list(page, plain := model.recommend(history="RUN-01"))

        page.fill("#dial", "15")
        expect_list(page, novel := model.recommend(history="RUN-01", rerank=25))
        expect(page.locator("#list .badge")).to_have_count(len({*novel["item"]} - {*plain["item"]}))
        expect(page.locator("#novelty")).to_contain_text("down from")


def test_a_rating_model_takes_stars(open_page):
    with open_page("rating") as (page, model):
        choose(page, "COF-01")
        expect_list(page, model.recommend(history={"COF-01": 5}), "item")
        page.select_option("#basket select", "1")
        expect_list(page, table := model.recommend(history={"COF-01": 1}), "item")
        expect(page.locator("#list li").first).to_contain_text(f"{table['rating'][0]:.1f} ★")


def test_markup_in_an_id_stays_text(open_page, odd_ids):
    (markup,) = (each for each in odd_ids if each.startswith("<"))
    with open_page("odd") as (page, model):
        choose(page, markup)
        expect(page.locator("#heading")).to_have_text(f"Recommended for {markup}")
        choose(page, "__prot")
        expect_list(page, model.recommend(markup, history="__proto__"), "item")
        expect(page.locator("#user .chips")).to_contain_text(markup)
        expect(page.locator("main img")).to_have_count(0)
