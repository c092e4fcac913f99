"""Shards, workers on other hosts and GPUs, and a cache that travels."""

import os
import runpy
import shutil
import socket
from dataclasses import replace
from itertools import combinations, product
from types import SimpleNamespace

import pytest

from conformance.errors import UsageError
from conformance.execution import driver
from conformance.execution.sandbox import Sandbox
from conformance.plugin import scale_out
from conformance.reporting.merge import merge
from conformance.running.environment import Environment
from conformance.running.settings import Settings
from conformance.testgen.shards import Shard
from conformance.toolchain.cache import Cache, Entry, make_key
from conformance.toolchain.pruning import prune, usage
from tests.kernels import REDUCTION, shipped_kernels
from tests.support import CHECKOUT, SMALL, conformance, finish, read_junit, start

NAMES = [replace(REDUCTION, partitions=count).name for count in (1, 2, 3, 4)]


def test_shards_are_disjoint_complete_and_about_equal():
    shards = [Shard.parse(f"{number}/7") for number in range(1, 8)]
    held = [[shard.holds(kernel) for shard in shards] for kernel in shipped_kernels()]
    assert {sum(row) for row in held} == {1}
    sizes = [sum(column) for column in zip(*held, strict=True)]
    assert max(sizes) < 1.25 * min(sizes)


def test_a_kernel_keeps_its_shard_in_every_release():
    assert Shard(62, 1000).holds(SMALL)


@pytest.mark.parametrize("text", ["0/4", "5/4", "1", "1/0", "a/b", "1/99999"])
def test_a_bad_shard_says_how_to_write_one(text):
    with pytest.raises(UsageError, match="I from 1 to N"):
        Shard.parse(text)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache that a machine with no device filled, moved to another path."""
    folder = tmp_path_factory.mktemp("filled")
    conformance("run", *NAMES, "--run-on=none", "--target=90a", "--kernel-cache=first", cwd=folder)
    return shutil.move(folder / "first", folder / "second")


@pytest.mark.slow
def test_shards_run_from_a_moved_cache_and_merge_to_every_case_once(filled, tmp_path):
    for number in (1, 2, 3):
        options = [
            f"--shard={number}/3",
            f"--junitxml={number}.xml",
            f"-n{number // 2}",
            f"--kernel-cache={filled}",
        ]
        finished = conformance("run", *NAMES, "--run-on=cpu", "--target=90a", *options, cwd=tmp_path)
        assert (finished.returncode, "building" in finished.stdout) == (0, False), finished.stdout
        assert len(read_junit(tmp_path / f"{number}.xml")) % 2 == 0
    merged = merge([tmp_path])
    assert (merged.defects, merged.repeats) == ([], 0)
    assert [name for _, name in merged.results] == [
        f"test_{n}_{c}" for n, c in product(NAMES, ("nvcc", "nvrtc"))
    ]
    assert merge([tmp_path / "1.xml", tmp_path / "3.xml"]).defects[0].startswith("missing shard 2/3")


@pytest.mark.parametrize("workers", [0, 1])
def test_an_empty_shard_succeeds_and_an_empty_selection_does_not(tmp_path, workers):
    options = ["--shard=1/1000", f"-n{workers}", "--junitxml=junit.xml"]
    assert conformance("run", SMALL.name, *options, cwd=tmp_path).returncode == 0
    assert "missing shard 2/1000" in merge([tmp_path]).defects[0]
    assert conformance("run", SMALL.name, "-kSM12345", *options, cwd=tmp_path).returncode == 5


def test_workers_on_another_host_send_failures_and_properties_whole(filled, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    far = tmp_path / "far"
    far.mkdir()
    (far / "mine.toml").write_text(
        f'[[issue]]\nkernels = "{NAMES[0]}"\nfailures = "fault"\nreason = "<é>"', "utf-8"
    )
    server = start("execnet.script.socketserver", address, cwd=far, PYTHONUNBUFFERED="1")
    try:
        assert "Entering Accept loop" in server.stdout.readline()
        (tmp_path / "mine.toml").touch()
        options = ["--run-on=cpu", "--target=90a", f"--kernel-cache={filled}", "--known-issues=mine.toml"]
        remote = ["-d", f"--tx=socket={address}//chdir={far}", "--junitxml=junit.xml"]
        kernels = [f"--kernel={name}" for name in NAMES[:2]]
        # The controller needs no tools of its own.
        finished = finish(
            start(
                "pytest",
                "-pconformance.plugin",
                *kernels,
                *options,
                *remote,
                cwd=tmp_path,
                CUDA_HOME="/nowhere",
            )
        )
    finally:
        server.kill()
        finish(server)
    assert "2 failed, 2 passed" in finished.stdout
    failed, passed = (read_junit(tmp_path / "junit.xml")[f"test_{name}_nvcc"] for name in NAMES[:2])
    assert (failed.properties["failure"], "<é>" in failed.text) == ("unexpected_pass", True)
    assert len(passed.properties["output_digest"]) == 32
    assert merge([tmp_path / "junit.xml"]).defects == []


def test_workers_take_the_visible_gpus_in_turn(monkeypatch):
    answers = {driver.driver.cuDeviceGetCount: 3, driver.driver.cuDeviceGetName: b"Some GPU"}
    monkeypatch.setattr(driver, "call", lambda function, *_: answers.get(function, 8))
    workers = (SimpleNamespace(workerinput={"workerid": f"gw{number}"}) for number in range(5))
    devices = [Environment(Settings(worker=scale_out.worker_number(each)), "run").device for each in workers]
    assert [Sandbox(device)._executor for device in devices] == ["0", "1", "2", "0", "1"]


def test_pruning_keeps_what_was_used_last_and_the_files_that_it_shares(tmp_path):
    cache, keys = Cache(tmp_path), [make_key(str(age)) for age in range(4)]
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "notes.txt").touch()
    for age, (key, content) in enumerate(zip(keys, b"abca", strict=True)):
        cache.put(key, Entry({".so": cache.add_file(bytes([content]) * 10_000, ".so")}, {}))
        path = tmp_path / "entries" / f"{key}.json"
        os.utime(path, (0, path.stat().st_mtime - age * 10 * 86400))
    cache.note_use(keys[2])

    def left():
        return [age for age, key in enumerate(keys) if cache.get(key)]

    prune(cache, days=25, size=1e9)
    assert left() == [0, 1, 2]
    prune(cache, days=25, size=25_000)
    assert (left(), usage(cache).size // 10_000) == ([0, 2], 2)
    assert (
        "pruned to 0 entries"
        in conformance("cache", "--kernel-cache=.", "--keep-days=0", cwd=tmp_path).stdout
    )
    assert [path.name for path in (tmp_path / "files").iterdir()] == ["notes.txt"]


def test_the_nightly_level_has_every_pair_of_values():
    suite = runpy.run_path(str(CHECKOUT / "suites" / "nightly_sm80.py"))["half_precision"]
    rows = [(k.layouts, k.alignment, k.tile, k.stages, (k.swizzle, k.stream_k)) for k in suite.kernels]
    values = [set(column) for column in zip(*rows, strict=True)]
    assert list(map(len, values)) == [8, 4, 6, 4, 3]
    for i, j in combinations(range(5), 2):
        assert {(row[i], row[j]) for row in rows} == set(product(values[i], values[j]))
    assert 2 * sum(kernel.family_name == "Gemm" for kernel in shipped_kernels()) >= 5000
