from pathlib import Path

pytest_plugins = ["conformance.plugin"]


def pytest_collect_file(file_path, parent):
    """In place of tests/conftest.py, which pytest would load for the suites too. It needs the dev extra."""
    if file_path.is_relative_to(Path(__file__).parent / "tests"):
        parent.config.pluginmanager.import_plugin("tests.fixtures")
