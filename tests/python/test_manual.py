"""Runs the commands and the code that the manual shows, page by page, in a folder with the example's files.

A comment `<!-- needs: WHAT -->` before a block keeps it out of the quick run:
    slow          PyTorch or a simulator of its own; the slow tests run it
    provider      the execution provider, which the page registers; it runs if that was built
    installing    tests/install does what it shows
    step NAME     that step of .ci/full, or the script that it calls, does
    board         only its systile commands' options and its Python's syntax are checked
"""

import ast
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from session.built import save_pictures
from support.models import ROOT

BLOCK = re.compile(r"^(?:<!-- needs: ([\w ]+) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
STEPS = {f"step {name}" for name in re.findall(r"^step_(\w+)", (ROOT / ".ci/full").read_text(), re.MULTILINE)}


def blocks_of(page):
    blocks = BLOCK.findall((ROOT / page).read_text())
    assert {needs for needs, _, _ in blocks} <= {"", "slow", "provider", "installing", "board", *STEPS}
    return blocks


def pages_with(wanted):
    def has_one(page):
        return any(needs == wanted and language in ("sh", "python") for needs, language, _ in blocks_of(page))

    return list(filter(has_one, PAGES))


def assert_shows_the_real_ir(page):
    dumps = [path.read_text() for path in Path("ir").iterdir()]
    shown = [text for _, _, text in blocks_of(page) if text.startswith("// Systile IR")]
    assert shown
    for text in shown:
        assert any(dump.startswith(text.removesuffix("...\n").rstrip(" ")) for dump in dumps), text


def run_page(page, wanted):
    Path("build").symlink_to(Path(shutil.which("systile")).resolve().parents[1])
    Path("examples").symlink_to(ROOT / "examples")
    shutil.copy("images.npy", "x.npy")
    shutil.copy("calibration.npy", "samples.npy")
    save_pictures(255 * np.load("images.npy")[:, 0], folder="photos")
    shutil.copy("photos/0.png", "shoe.png")
    names, ran = {}, 0
    for needs, language, text in blocks_of(page):
        if needs not in wanted or language not in ("sh", "python"):
            continue
        ran += 1
        if language == "python":
            exec(compile(text, page, "exec"), names)
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", text], check=True)
        if language == "sh" and "--dump-ir" in text:
            assert_shows_the_real_ir(page)
    assert ran > 0


@pytest.mark.parametrize("page", pages_with(""))
def test_the_page_runs(page):
    run_page(page, {""})


@pytest.mark.usefixtures("provider_library")
@pytest.mark.parametrize("page", pages_with("provider"))
def test_the_page_runs_with_the_provider(page):
    try:
        run_page(page, {"provider"})
    finally:
        onnxruntime.unregister_execution_provider_library("Systile")


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("slow"))
def test_the_page_runs_with_its_slow_blocks(page):
    run_page(page, {"", "slow"})


@pytest.mark.parametrize("page", PAGES)
def test_what_needs_a_board_is_well_formed(page, cli):
    for needs, language, text in blocks_of(page):
        if language == "python":
            ast.parse(text)
        for line in re.findall(r"\bsystile (.*)", text) if (needs, language) == ("board", "sh") else []:
            command, *words = shlex.split(line, comments=True)
            known = re.findall(r"(?<![\w-])--?[a-z-]+", cli(command, "--help").stdout)
            assert {word for word in words if word.startswith("-")} <= set(known), line


def test_the_readme_shows_what_the_quick_start_prints():
    script = (ROOT / "scripts/quickstart.sh").read_text()
    command = script[script.index("\nexample=") :].replace("show_and_run build/bin/", "")
    printed = subprocess.run(
        ["bash", "-ec", command], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    shown = next(text for _, _, text in blocks_of("README.md") if text.startswith("sample"))

    def without_figures(text):
        return re.sub(r"[\d,.]+( m?s)?", "#", text).split()

    assert " ".join(without_figures(shown)) in " ".join(without_figures(printed))


def test_the_cpp_that_the_pages_show_is_built():
    def lines_of(text):
        return {line.split("//")[0].strip() for line in text.splitlines()}

    folders = "examples", "compiler/src/operators", "host/src", "tests/driver"
    sources = [
        path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".txt")
    ]
    built = [lines_of(path.read_text()) for path in sources]
    shown = [text for page in PAGES for _, language, text in blocks_of(page) if language in ("cpp", "cmake")]
    assert shown
    for text in shown:
        assert any(lines_of(text) <= source for source in built), text


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", (ROOT / page).read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }


def test_colour_is_only_for_a_terminal(cli):
    assert cli("estimate", "missing.onnx", status=1).stderr.startswith("error: ")
    for environment, start in [({"TERM": "xterm"}, b"\x1b[1;31merror"), ({"NO_COLOR": "1"}, b"error")]:
        screen, terminal = os.openpty()
        subprocess.run(
            [shutil.which("systile"), "estimate", "missing.onnx"], stderr=terminal, env=environment
        )
        assert os.read(screen, 100).startswith(start)
        os.close(screen)
        os.close(terminal)
