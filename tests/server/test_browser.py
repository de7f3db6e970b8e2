"""The pages and the reports, in headless Chromium."""

import io
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from funnelfold.formats.structures import read_structure

SEQUENCE = "NLYIQWLKDGGPSSGRPPPS"
PLDDT_COLOURS = np.array([(0x00, 0x53, 0xD6), (0x65, 0xCB, 0xF3), (0xFF, 0xDB, 0x13), (0xFF, 0x7D, 0x45)])


@pytest.fixture
def page(browser):
    """At a phone's width. It fails on any error in a script, and on any request to another site."""
    context, faults = browser.new_context(viewport={"width": 390, "height": 800}), []
    context.set_default_timeout(300_000)
    opened = context.new_page()
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on(
        "console", lambda line: line.type == "error" and "422" not in line.text and faults.append(line.text)
    )
    opened.on("request", lambda x: re.match(r"https?://(?!127\.0\.0\.1:)", x.url) and faults.append(x.url))
    yield opened
    context.close()
    assert not faults


def drawn(report):
    """The colours of the viewer's pixels that are neither white nor grey, once there are some."""
    report.locator("#viewer[data-model]").wait_for()
    for _ in range(100):
        url = report.locator("#viewer canvas").evaluate("canvas => canvas.toDataURL()")
        pixels = np.array(Image.open(io.BytesIO(b64decode(url.partition(",")[2]))).convert("RGB"), float)
        if len(coloured := pixels[np.ptp(pixels, axis=2) > 60]) > 300:
            return coloured
    raise AssertionError("The viewer stays empty.")


def directions(colours):
    return colours / np.linalg.norm(colours, axis=-1, keepdims=True)


def test_paste_a_sequence_watch_it_fold_see_it_and_download_it(page, server, tmp_path):
    page.goto(server.url)
    page.get_by_label("Sequence or FASTA").fill("MKV*LA")
    page.get_by_role("button", name="Predict").click()
    page.get_by_text("is a stop inside the sequence").wait_for()
    page.get_by_label("Sequence or FASTA").fill(f">cage <i>mine</i>\n{SEQUENCE.lower()}")
    page.get_by_label("Effort").select_option("standard")
    page.get_by_label("Language model").select_option("none")
    (worker,) = server.workers()
    worker.suspend()  # so that the job cannot end before its page is there
    try:
        page.get_by_role("button", name="Predict").click()
        page.locator("#state.running").wait_for()
    finally:
        worker.resume()
    page.locator("#step", has_text=re.compile(r": \d+ of \d+")).wait_for()
    report = page.frame_locator("iframe")
    colours = drawn(report)
    job = server.status(page.url.rpartition("/")[2])
    assert report.locator(".verdict strong").inner_text().lower() == job["results"][0]["verdict"]
    with page.expect_download() as download:
        report.get_by_role("link", name="Download", exact=True).click()
    assert download.value.suggested_filename == "cage_rank1.pdb"
    assert download.value.path().read_bytes() == server.files(job["id"])["cage/cage_rank1.pdb"]
    model = read_structure(download.value.path())
    bands = set(np.digitize(model.b_factors[:, 1], [90, 70, 50]))
    assert model.sequence == SEQUENCE
    assert np.bincount((directions(colours) @ directions(PLDDT_COLOURS).T).argmax(axis=1)).argmax() in bands
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("link", name="funnelfold").click()
    page.get_by_role("link", name="cage <i>mine</i>").wait_for()


def test_a_report_alone_and_offline_links_its_views(page, server, predicted, tmp_path):
    (path := tmp_path / "report.html").write_bytes(
        server.files(predicted["id"])[predicted["results"][0]["report"]]
    )
    page.context.set_offline(True)
    page.goto(path.as_uri())
    before = drawn(page).mean(axis=0)
    assert page.locator("#mark").count() == 0 and page.locator("#sequence").text_content() == SEQUENCE
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#contacts circle").count() == 2 and page.locator("#coarse circle").count() > 10
    page.locator("#sequence b").nth(5).hover()
    assert page.locator("#readout").inner_text().startswith("W6 · pLDDT")
    page.get_by_label("Colour by").select_option("Position")
    page.get_by_role("button", name="2", exact=True).click()
    page.locator("#viewer[data-model='2']").wait_for()
    assert any(np.abs(drawn(page).mean(axis=0) - before).max() > 25 for _ in range(100))
    assert page.locator("#save").get_attribute("download").endswith("_rank2.pdb")
    page.get_by_role("row", name="W6 – P18").click()
    assert page.locator("#sequence .selected").all_inner_texts() == ["W", "P"]
    with page.expect_download() as download:
        page.get_by_role("link", name="PDB").nth(4).click()
    assert read_structure(download.value.path()).sequence == SEQUENCE


def test_refine_an_uploaded_model_beside_its_start(page, server, predicted):
    start = server.files(predicted["id"])[predicted["results"][0]["models"][0]]
    page.goto(f"{server.url}/refine")
    page.get_by_label("Model, as PDB").set_input_files(
        {"name": "my model.pdb", "mimeType": "text/plain", "buffer": start}
    )
    page.get_by_label("Strategy").select_option("reference")
    page.get_by_role("button", name="Refine").click()
    report = page.frame_locator("iframe")
    drawn(report)
    assert (
        report.locator(".verdict strong").inner_text() == "Relaxed"
        and report.get_by_label("Start").is_visible()
    )
    files = server.files(page.url.rpartition("/")[2])
    for script in ("my_model.pml", "my_model.cxc"):
        named = re.findall(r"my_model_\w+\.pdb", files[f"my_model/{script}"].decode())
        assert len(named) == 6 and all(f"my_model/{name}" in files for name in named)
