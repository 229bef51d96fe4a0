"""The page, in Chromium. With KGSERVE_SCREENSHOT set to a path, it saves the README's picture."""

import http.server
import os
import shutil
import threading

import pytest
from selenium.webdriver.common.keys import Keys

from browser import chromium, find, texts
from conftest import Daemon, eventually, run

MARKUP = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def daemon(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shutil.copy(model, folder)
    (folder / "facts.tsv").write_text(f"Q1\tlikes\t{MARKUP}\nQ2\tlikes\tQ1\nQ2\tlikes\t{MARKUP}\n")
    (folder / "names.tsv").write_text("Q1\t<b>Ada</b>\n")
    flags = "--out", folder / "markup.kge", "--entity-names", folder / "names.tsv"
    run("kgtrain", "fit", folder / "facts.tsv", *flags)
    with Daemon(folder) as daemon:
        yield daemon


def complete(browser, field, typed, offered):
    find(browser, f"#{field}").send_keys(typed)
    eventually(lambda: texts(browser, f"#{field} + ul li")[:1] == [offered])
    find(browser, f"#{field}").send_keys(Keys.ARROW_DOWN, Keys.ENTER)


def test_completes_names_and_ranks_answers(browser, daemon):
    browser.get(daemon.url)
    eventually(lambda: texts(browser, "#model option") == ["geography", "markup"])
    complete(browser, "relation", "MEM", "member_of")
    complete(browser, "tail", "ase", "ASEAN")
    rows = eventually(lambda: texts(browser, "#answers tbody tr"))
    answers = daemon.call(
        "Predict",
        model="geography",
        relation="member_of",
        tail="ASEAN",
        include_known=True,
        rerank=True,
    )["predictions"]
    assert texts(browser, "#answers td > bdi") == [answer["label"] for answer in answers]
    assert ["known fact" in row for row in rows] == [answer["known"] for answer in answers]
    first_new = next(answer for answer in answers if not answer["known"])
    share = find(browser, ".bar span").size["width"] / find(browser, ".bar").size["width"]
    assert (first_new["label"], share) == ("Laos", pytest.approx(first_new["confidence"], abs=0.02))

    for field, text in ("tail", ""), ("head", "Uruguay"), ("relation", "language"):
        find(browser, f"#{field}").clear()
        find(browser, f"#{field}").send_keys(text)
    find(browser, "#relation").send_keys(Keys.ENTER)
    eventually(lambda: texts(browser, "#answers td > bdi")[0] == "Spanish")
    assert texts(browser, "tbody tr:first-child .path bdi")[:5] == [
        "Uruguay",
        "borders",
        "Argentina",
        "language",
        "Spanish",
    ]
    if path := os.environ.get("KGSERVE_SCREENSHOT"):
        browser.save_screenshot(path)
    assert browser.get_log("browser") == []
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert all(url.startswith(daemon.url) for url in loaded)

    find(browser, "#head").send_keys("x", Keys.ENTER)
    eventually(lambda: "did you mean 'Uruguay'" in find(browser, "#message").text)
    assert not find(browser, "#answers").is_displayed()


def test_labels_stay_text(browser, daemon):
    browser.get(daemon.url)
    eventually(lambda: texts(browser, "#model option"))
    find(browser, "#model").send_keys("markup")
    complete(browser, "head", "<b", "<b>Ada</b>Q1")
    complete(browser, "relation", "l", "likes")
    eventually(lambda: MARKUP in texts(browser, "#answers bdi"))
    assert (browser.title, texts(browser, "img, b")) == ("kgserve", [])


def test_asks_for_a_token(browser, model, tmp_path):
    (tmp_path / "tokens").write_text("secret\n")
    with Daemon(model, "--tokens", tmp_path / "tokens") as daemon:
        browser.get(daemon.url)
        eventually(find(browser, "#token").is_displayed)
        find(browser, "#token").send_keys("secret", Keys.ENTER)
        eventually(find(browser, "#query").is_displayed)
        complete(browser, "head", "zü", "Zürich")


def test_a_page_from_another_origin_cannot_query(browser, model):
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with Daemon(model) as daemon, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        browser.get(f"http://127.0.0.1:{other.server_port}")
        script = "return fetch(arguments[0], {method: 'POST', mode: 'no-cors'}).then(r => r.type)"
        assert browser.execute_script(script, f"{daemon.url}/v1/Lookup") == "opaque"
        other.shutdown()
        assert daemon.metric("kgserve_calls_total") == 0
