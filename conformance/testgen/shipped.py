"""The suites that come with the package, and with the families that are installed beside it."""

import runpy
from functools import cache
from pathlib import Path

from conformance.testgen.registry import families
from conformance.testgen.suite import Suite


def suites_folder() -> Path:
    """Where the shipped suites are: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "suites" if (package / "suites").is_dir() else package.parent / "suites"


def suite_files_of_families() -> list[Path]:
    """A family from outside the package has no place in `suites/`, and brings its own."""
    files = dict.fromkeys(family.file("suites.py") for family in families())
    return [file for file in files if file.is_file()]


@cache
def shipped_suites() -> list[Suite]:
    files = [*sorted(suites_folder().glob("*.py")), *suite_files_of_families()]
    values = (value for file in files for value in runpy.run_path(str(file)).values())
    return [value for value in values if isinstance(value, Suite)]
