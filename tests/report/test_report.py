"""--report and --trace, and their Python forms."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.models import convolutions, random

import systile

MARKUP = (
    '</script><script>document.title = "owned"</script><!--',
    '<img src=x onerror="document.title = 1"> &amp; {{data}}',
    "<b>\"quoted\" 'é' \\ \u2028 $& {{report.css}}</b>",
)
TITLE = "<i>&lt;.onnx"


def data_of(page):
    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', Path(page).read_text(), re.DOTALL)[1]
    )


@pytest.fixture
def run(cli):
    """The JSON of a run that wrote a report and a trace, of a model with markup in its names."""
    onnx.save(convolutions(MARKUP), TITLE)
    np.save("x.npy", random(2, 4, 12, 12))
    words = ["run", TITLE, "--input", "x.npy", "--report", "r.html", "--trace", "t.json", "--clock", "70"]
    return json.loads(cli(*words, "--json").stdout)


def test_the_report_holds_the_figures_of_the_run(run):
    data = data_of("r.html")
    assert (data["title"], data["clockMhz"], data["stats"]) == (TITLE, 70, run["stats"])
    assert data["hostOps"] == run["hostOps"]
    assert data["host"] == run["host"]["spans"]
    assert data["quality"] == run["quality"] != []
    assert [layer["name"] for layer in data["layers"]] == [MARKUP[0], MARKUP[2]]
    assert (data["measured"]["device"], data["measured"]["cycles"]) == ("rtl", run["cycles"])
    assert data["segmentEnds"] == list(itertools.accumulate(layer["cycles"] for layer in run["layers"]))
    # The hardware's own counter agrees with the timeline that is drawn.
    drawn = sum(cycles for _, cycles, _, _ in data["engines"][1]["slices"])
    assert drawn == pytest.approx(data["measured"]["engines"][1]["busy"], rel=0.15)
    page = Path("r.html").read_text()
    assert (
        page.count("</script>") == 2 and "<img" not in page and "http:" not in page and "https:" not in page
    )


def test_only_a_device_with_a_counter_gives_measured_figures(cli, program, images):
    program.save("net.stp")
    cli("estimate", "net.stp", "--report", "estimate.html")
    cli("run", "net.stp", "--device", "ref", "--input", "images.npy", "--report", "ref.html")
    systile.load("net.stp").save_report("python.html")
    assert data_of("estimate.html")["measured"] is None
    pages = [data_of(f"{name}.html") for name in ("estimate", "ref", "python")]
    assert all(
        [span["work"] for span in page.pop("host")] == ["inputs", "outputs", "nodes"] for page in pages
    )
    assert pages[0] == pages[1] == pages[2]

    session = systile.InferenceSession(program)
    with pytest.raises(systile.Error, match="nothing has run"):
        session.save_report("rtl.html")
    session.run(None, images[:1])
    session.save_report("rtl.html")
    assert data_of("rtl.html")["measured"]["cycles"] == session.last_run.cycles


def test_the_trace_has_a_track_for_each_engine_whose_slices_never_overlap(run, cli):
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    assert list(tracks) == ["layers", "load", "matrix", "vector", "store", "host, on this computer"]
    for name, track in tracks.items():
        slices = [event for event in events if event["ph"] == "X" and event["tid"] == track]
        assert slices
        for before, after in itertools.pairwise(slices):
            assert round(1000 * before["ts"]) + round(1000 * before["dur"]) <= round(1000 * after["ts"])
        if name == "layers":
            assert [event["name"] for event in slices] == [MARKUP[0], MARKUP[2]]
            assert sum(event["dur"] for event in slices) == pytest.approx(
                run["stats"]["cycles"] / 70, abs=0.002
            )
    # The two take turns, with no gap.
    turns = [event for event in events if event["ph"] == "X" and event["tid"] in (1, len(tracks))]
    turns.sort(key=lambda event: event["ts"])
    assert [event["name"] for event in turns] == [
        "inputs",
        MARKUP[0],
        "outputs",
        "nodes",
        "inputs",
        MARKUP[2],
        "outputs",
        "nodes",
    ]
    for before, after in itertools.pairwise(turns):
        assert before["ts"] + before["dur"] == pytest.approx(after["ts"])


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--report missing/r.html", 1, "its folder does not exist"),
        ("--trace model.onnx", 1, "is also an input"),
        ("--wave-layer a", 2, "need --waves"),
        ("--waves w.fst --wave-layer a --wave-cycles 0:1", 2, "not both"),
        ("--waves w.fst --wave-cycles 100", 2, "FROM:TO"),
        ("--waves w.fst --wave-cycles 9:3", 2, "FROM < TO"),
        (
            "--waves w.fst --wave-layer /classifier/classifier.1/Gem",
            1,
            "did you mean '/classifier/classifier.1/Gemm'",
        ),
    ],
)
def test_wrong_words_write_nothing(cli, words, status, message):
    before = sorted(os.listdir())
    assert message in cli("run", "model.onnx", "--input", "images.npy", *words.split(), status=status).stderr
    assert sorted(os.listdir()) == before


@pytest.fixture
def page():
    """A page of headless Chromium, which fails the test if a script does, or if it fetches anything."""
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request))
        yield page
        browser.close()
    assert faults == []


@pytest.mark.slow
def test_a_browser_draws_the_report_and_names_stay_text(run, page):
    page.goto(Path("r.html").resolve().as_uri())
    assert page.title() == f"{TITLE}: Systile report"
    assert page.locator("#layer-table td:nth-child(2)").all_text_contents() == [MARKUP[0], MARKUP[2]]
    assert page.locator("#host-table td:first-child").all_text_contents() == [MARKUP[1]]
    assert page.locator(".tile .value").first.text_content() == f"{run['cycles']:,}"
    assert page.locator("img, i, td b").count() == 0
    assert page.locator("#latency-bar div").count() == 8
    assert page.locator("circle").count() == 2
    assert not re.search("NaN|undefined|Infinity", page.locator("main").inner_html())

    canvas = page.locator("canvas")
    canvas.hover(position={"x": 100, "y": 10})
    assert page.locator("#tooltip p").first.text_content() == MARKUP[0]
    page.locator("#layer-table tbody tr").last.click()
    canvas.hover(position={"x": 400, "y": 10})
    assert page.locator("#tooltip p").first.text_content() == MARKUP[2]
    page.click("#zoom-out")
    canvas.hover(position={"x": 401, "y": 10})
    assert page.locator("#tooltip p").first.text_content() == MARKUP[0]
    page.click("#layer-table th:first-child")
    assert page.locator("#layer-table td:nth-child(2)").all_text_contents() == [MARKUP[2], MARKUP[0]]


@pytest.mark.slow
def test_a_notebook_shows_the_report_even_of_a_model_with_no_layers(page):
    model = convolutions()
    del model.graph.node[1:]
    model.graph.node[0].CopyFrom(onnx.helper.make_node("Softmax", ["x"], ["y"], "only"))
    page.set_content(systile.estimate(model)._repr_html_())
    frame = page.frame_locator("iframe")
    assert frame.locator("#host-table td").first.text_content() == "only"
    assert not re.search("NaN|undefined|Infinity", frame.locator("main").inner_html())
