"""Writes JUnit files as runs would, for sizes and devices that no test can have."""

import junitparser

MARKUP = "compile: </script><img src=x onerror=alert(1)> | *a* [b](c) `d` &amp;"
MISMATCH = "mismatch: 3 of 9 elements of D differ (exact comparison)"
PROPERTIES = {
    "cuda_version": "13.0.88",
    "cutlass_version": "4.2.0",
    "data_seed": "0",
    "device": "NVIDIA H200",
    "ran_on": "NVIDIA H200",
    "problems": "30",
    "registers": "128",
    "spill_bytes": "0",
    "shared_bytes": "49152",
    "output_digest": "abc",
}
OUTCOMES = {
    "passed": ([], {}),
    "on cpu": ([], {"device": "cpu", "ran_on": "cpu"}),
    "failed": ([junitparser.Failure(MISMATCH)], {"failure": "mismatch"}),
    "compiled": ([junitparser.Skipped("compiled, not run", "pytest.skip")], {"ran_on": "none"}),
    "not built": (
        [junitparser.Skipped("not built", "pytest.skip")],
        {"ran_on": "none", "not_built": "left out"},
    ),
    "xfailed": ([junitparser.Skipped("some_issue: a reason", "pytest.xfail")], {}),
}


def case(kernel, outcome="passed", compiler="nvcc", text=None, **properties):
    made = junitparser.TestCase(f"test_{kernel}_{compiler}")
    verdicts, implied = OUTCOMES[outcome]
    made.result = [type(verdict)(text or verdict.message, verdict.type) for verdict in verdicts]
    listed = junitparser.Properties()
    for name, value in (PROPERTIES | {"compiler": compiler} | implied | properties).items():
        listed.add_property(junitparser.Property(name, str(value)))
    made.append(listed)
    return made


def failure(kernel, compiler="nvcc", headline=MISMATCH, properties=(), **details):
    """A failed case, with its details laid out as a run prints them."""
    lines = [headline]
    for label, text in details.items():
        lines.append(f"{label:<12}" + text.replace("\n", "\n" + " " * 12))
    kind = {"failure": headline.partition(":")[0]}
    return case(kernel, "failed", compiler, "\n".join(lines), **kind | dict(properties))


def write(path, cases, /, began=None, **facts):
    suite = junitparser.TestSuite("pytest")
    if began:
        suite.timestamp = began
    for name, value in (
        {"format": 1, "shard": "1/1", "selection": "all", "cases": len(cases)} | facts
    ).items():
        suite.add_property(f"conformance_{name}", str(value))
    suite.add_testcases(cases)
    suite.write(str(path))
    return path
