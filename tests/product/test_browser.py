"""The report in Chromium."""

import base64
import json
import re
from xml.etree import ElementTree

import pytest


@pytest.fixture(scope="module")
def pages(forms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    return {form: result.report(folder / f"{form}.html").as_uri() for form, result in forms.items()}


def resize(browser, width, media="screen"):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})


def each(browser, selector, value="node.innerText"):
    return browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(node => {value})", selector)


def test_every_form_loads_alone_keeps_names_as_text_and_fits(browser, pages, forms):
    for form, address in pages.items():
        resize(browser, 1000)
        browser.get_log("performance")
        browser.get(address)
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        requests = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
        assert {url for url in requests if not url.startswith("data:")} == {address}, form
        assert browser.get_log("browser") == [], form
        assert each(browser, "h1") == [forms[form].answer]
        assert forms[form].study.name in browser.title
        assert each(browser, "script, i, [onerror]") == [], form
        assert all(each(browser, "img", "node.naturalWidth")), form
        names = each(browser, "#ranking tbody th span", "node.firstChild.data.trim()")
        assert names == [candidate.name for candidate in forms[form].candidates]
        assert each(browser, "#study code")[0] == forms[form].study.fingerprint
        for width, media in ((320, "screen"), (720, "screen"), (672, "print")):  # the last is A4, less its margins
            resize(browser, width, media)
            assert each(browser, "html", "node.scrollWidth - node.clientWidth") == [0], (form, width)


@pytest.mark.parametrize(
    ("form", "sections", "columns", "charts"),
    [
        ("ranking", ["ranking"], ["Rank", "Candidate"], 0),
        ("verdict", ["ranking"], ["Candidate", "Worth it"], 0),
        ("error", ["ranking"], ["Rank", "Candidate", "Error after the merge", "Equivalent patients"], 1),
        ("everything", ["ranking", "best-set", "shares"], None, 2),
        ("rewards", ["rewards"], ["Site", "Estimate", "Standard error", "95% interval"], 1),
        ("nobody", ["not-scored"], [], 0),
    ],
)
def test_it_shows_what_was_disclosed_and_no_more(browser, pages, form, sections, columns, charts):
    resize(browser, 1000)
    browser.get(pages[form])
    assert each(browser, "section", "node.id") == [*sections, "assumptions", "privacy", "study"]
    assert columns is None or each(browser, "thead th") == columns
    assert len(each(browser, "img")) == charts


def test_a_chart_writes_names_as_they_are_and_is_redrawn_for_a_phone(browser, pages, forms, federation):
    images = set()
    for width in (1000, 360):
        resize(browser, width)
        browser.get(pages["scores"])
        images.add(image := each(browser, "img", "node.currentSrc")[0])
        labels = set(ElementTree.fromstring(base64.b64decode(image.split(",")[1])).itertext())
        assert {
            federation.markup,
            federation.money,
            *(f"{c.eig_cate:.3f}" for c in forms["scores"].candidates),
        } < labels
    assert len(images) == 2


def test_the_fullest_report_prints_on_a_few_pages(browser, pages):
    resize(browser, 1000, "")
    browser.get(pages["costs"])
    pdf = base64.b64decode(browser.print_page())
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 4
