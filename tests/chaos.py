"""Runs that meet a kill or a fault at a random moment. `python -m tests.chaos N` tries the seeds up to N."""

import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from conformance.reporting.junit import Status, read_junit
from conformance.reporting.merge import merge
from conformance.reporting.report import Report
from tests.kernels import REDUCTION
from tests.planted import edited_headers
from tests.support import finish, session_of, start, wait_until

HEADER = "reduction/kernel/reduce_split_k.h"
FAULT = " accumulator[0] = kPartitionsPerStage == 3;"
GOOD = [replace(REDUCTION, partitions=count).name for count in (1, 2, 4, 5)]
WRONG = replace(REDUCTION, partitions=3).name
UNBUILT = f"{WRONG}_nvrtc", f"{GOOD[1]}_nvcc"
"""A cold run builds these itself, and finds the other cases in its cache."""


class Night:
    """Headers with one wrong kernel, caches for them, and each case's true verdict."""

    def __init__(self, folder):
        self.folder = folder
        edited_headers(folder, (HEADER, r"accumulator\.clear\(\);", rf"\g<0>{FAULT}"))
        cases = [f"{name}_{compiler}" for name in (*GOOD, WRONG) for compiler in ("nvcc", "nvrtc")]
        finish(self.start(folder, [name for name in cases if name not in UNBUILT], "cold"))
        shutil.copytree(folder / "cold", folder / "warm")
        finish(self.start(folder, cases, "warm"))
        self.truth = {result.name: result.status for result in read_junit(folder / "junit.xml").results}
        assert Counter(self.truth.values()) == {Status.CPU: 8, Status.FAILED: 2}
        assert finish(self.start(folder, GOOD, "warm", "--junitxml=green.xml")).returncode == 0

    def start(self, folder, names, cache, *options):
        usual = [
            "-v",
            "--run-on=cpu",
            "--shrink-time=0",
            "--locate=0",
            f"--cutlass={self.folder}",
            "--junitxml=junit.xml",
        ]
        variables = {"PYTHONUNBUFFERED": "1", "TMPDIR": str(folder)}
        return start(
            "conformance", "run", *names, *usual, f"--kernel-cache={cache}", *options, cwd=folder, **variables
        )


def _signal(number, kill):
    return lambda night, leader, pick: kill(leader.pid, number)


def _kill_one(pattern):
    def kill(night, leader, pick):
        victims = [each for each, line in session_of(leader) if re.search(pattern, line)]
        if victims:
            pick(victims).kill()
        return bool(victims)

    return kill


def _fill_the_disk(night, leader, pick):
    for process, _ in session_of(leader):
        with suppress(psutil.NoSuchProcess):
            process.rlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))


def _stash(night, leader, pick):
    header = night.folder / "include" / "cutlass" / HEADER
    faulty = header.read_text()
    header.write_text(faulty.replace(FAULT, ""))
    time.sleep(pick([0.3, 1, 2]))
    header.write_text(faulty)


# For each: what it does, and whether the run must have something to build.
BLOWS = {
    "SIGTERM": (_signal(signal.SIGTERM, os.kill), False),
    "SIGTERM to the group": (_signal(signal.SIGTERM, os.killpg), False),
    "SIGKILL": (_signal(signal.SIGKILL, os.kill), False),
    "SIGKILL to the group": (_signal(signal.SIGKILL, os.killpg), False),
    "Ctrl-C": (_signal(signal.SIGINT, os.killpg), False),
    "a killed worker": (_kill_one(r"sys\.stdin\.readline"), False),
    "a killed executor": (_kill_one(r"execution\.child"), False),
    "a killed compiler": (_kill_one(r"cicc|cc1plus|ptxas|nvrtc\.py.*batch"), True),
    "a full disk": (_fill_the_disk, True),
    "a stashed header": (_stash, True),
}


def strike(night, folder, seed):
    """Returns the kind of blow, and what it left of the run."""
    chance = random.Random(seed)
    kind = [*BLOWS][seed % len(BLOWS)]
    blow, needs_a_build = BLOWS[kind]
    is_cold = needs_a_build or chance.random() < 0.3
    names = [*GOOD, WRONG] if "stash" in kind or chance.random() < 0.5 else GOOD
    workers = f"-n{2 if 'worker' in kind else chance.choice([0, 2])}"
    shutil.copytree(night.folder / ("cold" if is_cold else "warm"), folder / "cache")
    shutil.copy(night.folder / "green.xml", folder / "junit.xml")

    leader = night.start(folder, names, "cache", workers)
    # The moment is counted from a sign of progress, so that it falls within the run on any host.
    signs = (
        ["building"] if needs_a_build else ["session starts", *["PASSED"] * 3, *["building"] * 4 * is_cold]
    )
    sign, output = chance.choice(signs), ""
    while sign not in output and (piece := os.read(leader.stdout.fileno(), 1 << 16)):
        output += piece.decode()
    time.sleep(chance.uniform(0, 0.5 if sign == "PASSED" else 1.5))
    with suppress(ProcessLookupError, psutil.NoSuchProcess):
        while blow(night, leader, chance.choice) is False and leader.poll() is None:
            time.sleep(0.05)
    finished = finish(leader)
    output += finished.stdout
    wait_until(lambda: not session_of(leader), seconds=30)

    truth = {name: status for name, status in night.truth.items() if any(each in name for each in names)}
    kept = _check(folder, truth, finished.returncode, output)
    resumed = finish(night.start(folder, names, night.folder / "warm", "--resume=junit.xml"))
    assert _check(folder, truth, resumed.returncode, resumed.stdout) == truth.keys(), resumed.stdout
    assert resumed.returncode == (WRONG in names), resumed.stdout
    assert {r.name for r in read_junit(folder / "junit.xml").results if "resumed" in r.properties} == kept
    return kind, "all" if kept == truth.keys() else "some" if kept else "none"


def _check(folder, truth, exit_code, output):
    """No verdict is wrong, none that was shown is lost, and only a whole green run reads as green."""
    verdicts = {result.name: result.status for result in read_junit(folder / "junit.xml").results}
    assert verdicts.items() <= truth.items(), output
    passed, failed = (
        {"".join(name) for name in re.findall(rf"::(test_\w+) {word}|{word} \S+::(test_\w+)", output)}
        for word in ("PASSED", "FAILED")
    )
    # xdist also calls a test failed if its worker died.
    crashed = re.findall(r"crashed while running '\S+::(test_\w+)", output)
    assert passed | (failed - {*crashed}) <= verdicts.keys(), output
    report = Report(merge([folder / "junit.xml"]))
    if verdicts != truth:
        assert report.verdict.startswith("Incomplete"), output
    if report.is_green or exit_code == 0:
        assert (report.is_green, verdicts, Status.FAILED in truth.values()) == (True, truth, False), output
    return verdicts.keys()


def main(count, first=0):
    with tempfile.TemporaryDirectory() as folder:
        night, tally = Night(Path(folder)), Counter()
        for seed in range(first, count):
            with tempfile.TemporaryDirectory() as scratch:
                outcome = strike(night, Path(scratch), seed)
            print(seed, *outcome, flush=True)
            tally[outcome] += 1
    for kind in BLOWS:
        print(
            f"{kind}: verdicts kept for",
            ", ".join(f"{left} in {tally[kind, left]}" for left in ("none", "some", "all")),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
