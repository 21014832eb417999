"""clang-tidy on each source. Library headers are precompiled, or parsing them would take most of the time."""

import functools
import json
import os
import re
import shlex
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from checks import ROOT, Check, Command, CommandError, digest, output_of, version_of
from verilog import verilator_command

CLANG_TIDY = os.environ.get("CLANG_TIDY", "clang-tidy")
BUILD = ROOT / "build"
SCRATCH = BUILD / "lint"
HARNESS = ROOT / "driver/sim"
LANGUAGE = ("-std=c++20", "-DFMT_SHARED", "-DONNX_ML=1", "-DONNX_NAMESPACE=onnx")
COMMON_HEADERS = (
    *(
        "algorithm",
        "array",
        "chrono",
        "cmath",
        "cstring",
        "filesystem",
        "fstream",
        "functional",
        "map",
        "memory",
    ),
    *("numeric", "optional", "set", "span", "sstream", "string", "variant", "vector", "fmt/format.h"),
)
# Precompiled too, but only for the sources that include something from the same folder.
HEAVY_HEADERS = {"gtest/": "gmock/gmock.h", "gmock/": "gmock/gmock.h", "onnx/": "onnx/onnx_pb.h"}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)

preparing = threading.Lock()


@dataclass(frozen=True)
class Unit:
    """A source, and what it reads."""

    source: Path
    flags: tuple[str, ...]
    project_files: frozenset[Path]
    library_headers: frozenset[str]


@functools.cache
def compile_flags() -> dict[Path, list[str]]:
    """The macros and include folders of each source that CMake builds."""
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags[Path(entry["file"]).resolve()] = [
            word for word in words if word.startswith(("-D", "-I", "-isystem"))
        ]
    return flags


def flags_for(source: Path) -> list[str]:
    if source.parent == HARNESS:
        include = Path(output_of(["verilator", "--getenv", "VERILATOR_ROOT"]).strip()) / "include"
        folders = [SCRATCH / "verilated", include, include / "vltstd"]
        return [
            "-DVM_TRACE=0",
            "-include",
            str(HARNESS / "hooks.h"),
            *(f"-isystem{folder}" for folder in folders),
        ]
    if source in compile_flags():
        return compile_flags()[source]
    # What this configuration does not build sees the public headers, and those of its own folder.
    own = ROOT / source.relative_to(ROOT).parts[0]
    return [f"-I{folder}" for folder in [*sorted(ROOT.glob("*/include")), own, own / "src"]]


@functools.cache
def includes_of(path: Path) -> list[str]:
    return INCLUDE.findall(path.read_text(errors="replace"))


def read_unit(source: Path) -> Unit:
    flags = flags_for(source)
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    pending = [source, *(Path(flag) for flag in flags if flag.endswith(".h") and not flag.startswith("-"))]
    project_files: set[Path] = set()
    library_headers: set[str] = set()
    while pending:
        path = pending.pop()
        if path in project_files:
            continue
        project_files.add(path)
        for name in includes_of(path):
            found = next(
                (folder / name for folder in [path.parent, *folders] if (folder / name).is_file()), None
            )
            if found:
                pending.append(found.resolve())
            else:
                library_headers.add(name)
    return Unit(source, tuple(flags), frozenset(project_files), frozenset(library_headers))


@functools.cache
def precompile(headers: tuple[str, ...]) -> list[str]:
    """The flags that load these headers; none if clang-tidy has no compiler of its own version beside it."""
    compiler = Path(shutil.which(CLANG_TIDY) or CLANG_TIDY).resolve().with_name("clang++")
    if not compiler.exists():
        return []
    header = SCRATCH / f"{digest(headers)}.h"
    SCRATCH.mkdir(exist_ok=True)
    header.write_text("".join(f"#include <{name}>\n" for name in headers))
    output_of(
        [compiler, *LANGUAGE, "-fpch-instantiate-templates", "-xc++-header", header, "-o", f"{header}.pch"]
    )
    return ["-include-pch", f"{header}.pch"]


@functools.cache
def generate_headers(for_harness: bool) -> None:
    if for_harness:
        SCRATCH.mkdir(exist_ok=True)
        options = ("--cc", "-Wno-fatal", "--Mdir", str(SCRATCH / "verilated"))
        output_of(verilator_command(ROOT / "isa/presets/pynq-z2.json", *options))
    else:
        output_of(["cmake", "--build", BUILD, "--target", "compiler/generated/schema_generated.h"])


def tidy_command(unit: Unit) -> Command:
    heavy = {
        header
        for folder, header in HEAVY_HEADERS.items()
        if any(name.startswith(folder) for name in unit.library_headers)
    }
    with preparing:
        if unit.source.parent == HARNESS or "schema_generated.h" in unit.library_headers:
            generate_headers(unit.source.parent == HARNESS)
        precompiled = precompile((*COMMON_HEADERS, *sorted(heavy)))
    return [CLANG_TIDY, "--quiet", unit.source, "--", *LANGUAGE, *precompiled, *unit.flags]


def key_of(unit: Unit) -> str:
    inputs: list[str | Path] = [
        version_of(CLANG_TIDY),
        version_of("c++"),
        Path(__file__).resolve(),
        *unit.flags,
    ]
    inputs += [path for folder in unit.source.parents if (path := folder / ".clang-tidy").is_file()]
    inputs += sorted(unit.project_files)
    inputs += [
        path for name in sorted(unit.library_headers) if (path := Path("/usr/include", name)).is_file()
    ]
    if "schema_generated.h" in unit.library_headers:
        inputs += sorted(ROOT.glob("compiler/**/*.fbs"))
    if unit.source.parent == HARNESS:
        inputs += [version_of("verilator"), ROOT / "rtl/systile_top.v"]
    return digest(inputs)


def unused_header() -> Command:
    raise CommandError("no source includes this header, so nothing checks it")


def tidy_checks(chosen: Sequence[Path], all_sources: Sequence[Path]) -> list[Check]:
    """One for each chosen source. A header is checked with a source that includes it."""
    units = {path: read_unit(path) for path in chosen if path.suffix == ".cpp"}
    checks = []
    for header in (path for path in chosen if path.suffix == ".h"):
        if any(header in unit.project_files for unit in units.values()):
            continue
        user = next((unit for unit in map(read_unit, all_sources) if header in unit.project_files), None)
        if user:
            units[user.source] = user
        else:
            checks.append(Check(f"clang-tidy {os.path.relpath(header, ROOT)}", unused_header))
    return checks + [
        Check(
            f"clang-tidy {os.path.relpath(source, ROOT)}", functools.partial(tidy_command, unit), key_of(unit)
        )
        for source, unit in units.items()
    ]
