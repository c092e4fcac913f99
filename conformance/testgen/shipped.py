"""The suites that come with the package."""

import runpy
from functools import cache
from pathlib import Path

from conformance.testgen.suite import Suite


def suites_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "suites" if (package / "suites").is_dir() else package.parent / "suites"


@cache
def shipped_suites() -> list[Suite]:
    values = (
        value for file in sorted(suites_folder().glob("*.py")) for value in runpy.run_path(str(file)).values()
    )
    return [value for value in values if isinstance(value, Suite)]
