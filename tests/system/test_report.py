from decimal import ROUND_HALF_UP, Decimal

import pytest

from browser import chromium, find, texts
from conftest import GEOGRAPHY, LEFT_OUT, run, run_json

MARKUP = "</script><b>{{script}}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def sections_of(browser, model, test):
    page = model.with_suffix(".html")
    run("kgtrain", "report", model, test, "--out", page)
    browser.get(page.as_uri())
    assert browser.get_log("browser") == []
    assert "NaN" not in browser.execute_script(
        "return [...document.querySelectorAll('section, ul')].map(e => e.innerHTML).join()"
    )
    return set(texts(browser, "h2"))


def test_a_tuned_rotate(browser, tmp_path):
    model = tmp_path / "m.kge"
    run(
        "kgtrain",
        "tune",
        GEOGRAPHY,
        "--out",
        model,
        "--model",
        "rotate",
        "--dim",
        32,
        "--max-time",
        4,
    )
    sections = sections_of(browser, model, LEFT_OUT)
    assert {"Learning curve", "By category", "Mirror images", "Phases", "Tuning trials"} <= sections
    mrr = Decimal(run_json("kgtrain", "eval", model, LEFT_OUT)["mrr"])
    assert f"MRR is {mrr.quantize(Decimal('0.001'), ROUND_HALF_UP)} " in find(browser, "li").text
    assert any(text.startswith("symmetry: borders") for text in texts(browser, "figcaption"))


def test_non_negative_entities_with_types_and_an_index(browser, tmp_path):
    facts = [line.split("\t") for line in GEOGRAPHY.read_text().splitlines()]
    kinds = {"city_in": MARKUP, "borders": "country"}
    (tmp_path / "types.tsv").write_text(
        "".join(f"{h}\t{kinds[r]}\n" for h, r, _ in facts if r in kinds)
    )
    model = tmp_path / "m.kge"
    flags = "--constraint", "non-negative", "--entity-types", tmp_path / "types.tsv"
    run("kgtrain", "fit", GEOGRAPHY, "--out", model, *flags)
    run("kgtrain", "index", model)
    sections = sections_of(browser, model, LEFT_OUT)
    assert {
        "Reliability",
        "Recall of the index",
        "Dimensions by type",
        "Purity of dimensions",
    } <= sections
    assert MARKUP in texts(browser, "figcaption") and texts(browser, "b") == []
