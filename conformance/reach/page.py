"""Coverage as pages by folder and file, which gcovr draws."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from conformance.errors import UsageError
from conformance.reach.coverage import HeaderCoverage


def write_pages(headers: Sequence[HeaderCoverage], page: Path, title: str) -> None:
    """`page` is the first. The others lie beside it, and their names start with its own."""
    root = os.path.commonpath([header.path.parent for header in headers])
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
        # gcovr reads no LCOV, and its own format changes with its version.
        cobertura = Path(folder, "coverage.xml")
        ElementTree(_as_cobertura(headers, root)).write(cobertura, encoding="utf-8")
        options = {
            "cobertura-add-tracefile": cobertura,
            "root": root,
            "config": os.devnull,
            "source-encoding": "utf-8",
            "html-nested": page.absolute(),
            "html-title": title,
        }
        # Colouring all of CUTLASS would take minutes.
        flags = ["--no-html-syntax-highlighting", *(f"--{name}={value}" for name, value in options.items())]
        finished = subprocess.run(
            [sys.executable, "-m", "gcovr", *flags], capture_output=True, text=True, cwd=folder, check=False
        )
    if finished.returncode:
        raise UsageError(f"gcovr could not write {page}: {finished.stderr.strip().rpartition(chr(10))[2]}")


def _as_cobertura(headers: Sequence[HeaderCoverage], root: str) -> Element:
    report = Element("coverage")
    SubElement(SubElement(report, "sources"), "source").text = root
    classes = SubElement(SubElement(SubElement(report, "packages"), "package"), "classes")
    for header in headers:
        lines = SubElement(SubElement(classes, "class", filename=os.path.relpath(header.path, root)), "lines")
        for number in sorted(header.compiled | header.never_built):
            SubElement(
                lines, "line", number=str(number), hits=str(header.cases_by_line[number]), branch="false"
            )
    return report
