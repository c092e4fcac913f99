"""Batches and the cache, with the real compilers on kernels that take a moment to compile."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.arch import Target
from conformance.testgen.registry import parse_kernel
from conformance.toolchain.batching import Group, divide
from conformance.toolchain.compilation import Unit
from conformance.toolchain.compilers import Nvcc, Nvrtc
from conformance.toolchain.diagnostics import first_error
from conformance.toolchain.schedule import plan_batches
from conformance.verdict import Failure
from tests.tiny import TOOLKIT, Project


@pytest.fixture(params=[Nvcc, Nvrtc], ids=["nvcc", "nvrtc"])
def project(tmp_path, request):
    return Project(tmp_path, request.param)


def test_a_second_run_builds_nothing(project):
    first = project.builder().get(project.unit())
    assert project.builder("two").get(project.unit()) == first
    assert project.builds == 1
    assert first.read_from_binary["registers"] > 0


def test_editing_a_header_rebuilds_even_with_the_same_size_and_time(project):
    assert "1111" in project.builder().get(project.unit()).files[".ptx"].read_text()
    before = project.header.stat()
    project.header.write_text("constexpr int kValue = 2222;\n")
    os.utime(project.header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "2222" in project.builder("two").get(project.unit()).files[".ptx"].read_text()


def test_the_key_holds_all_that_shapes_the_binary_and_no_path(tmp_path, monkeypatch):
    project, elsewhere = Project(tmp_path / "a", Nvcc), Project(tmp_path / "b", Nvcc)
    unit = project.unit()
    assert elsewhere.unit().key == unit.key
    newer = replace(TOOLKIT)
    vars(newer)["nvcc_version"] = "99.0"
    keys = [
        unit.key,
        project.unit(statement="").key,
        project.unit(target=Target(90)).key,
        project.unit(compiler=Nvrtc(unit.compiler.tools)).key,
        project.unit(compiler=Nvcc(replace(unit.compiler.tools, toolkit=newer))).key,
    ]
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--use_fast_math")
    assert len({*keys, project.unit().key}) == 6


@pytest.mark.parametrize("pattern", ["files/*.cubin", "files/*.ptx", "entries/*"])
def test_a_truncated_file_costs_a_rebuild(project, pattern):
    project.builder().get(project.unit())
    (victim,) = (project.folder / "cache").glob(pattern)
    victim.write_bytes(victim.read_bytes()[:40])
    entry = project.builder("two").get(project.unit())
    assert project.builds == 2
    assert all(file.stat().st_size > 40 for file in entry.files.values())


@pytest.mark.parametrize("content", ["[]", '{"cubin": "old.cubin"}', "null"])
def test_an_entry_in_another_format_is_rebuilt(tmp_path, content):
    project = Project(tmp_path, Nvrtc)
    project.builder().get(project.unit())
    (entry,) = (tmp_path / "cache" / "entries").iterdir()
    entry.write_text(content)
    assert project.builder("two").get(project.unit()).files[".cubin"].is_file()
    assert project.builds == 2


@pytest.mark.parametrize(
    ("statement", "error"),
    [("undeclared();", '"undeclared" is undefined'), ('asm volatile("bogus;");', "bogus")],
    ids=["front end", "ptxas"],
)
def test_a_kernel_that_does_not_compile_fails_alone(project, statement, error):
    good, bad = [project.unit(f"good{index}") for index in range(3)], project.unit("bad", statement=statement)
    builder = project.builder()
    builder.build([*good[:2], bad, good[2]])
    assert all(unit.kernel.symbol in builder.get(unit).files[".ptx"].read_text() for unit in good)
    with pytest.raises(Failure, match=f"compile: .*{error}"):
        builder.get(bad)
    assert project.builds == 1


def test_a_batch_that_takes_too_much_memory_is_halved_and_a_lone_kernel_is_not_limited(project, monkeypatch):
    monkeypatch.setattr("conformance.toolchain.compilation._MOST_BYTES_FOR_A_BATCH", 30e6)
    monkeypatch.setattr("conformance.toolchain.processes._SECONDS_BETWEEN_LOOKS", 0.005)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    project.header.write_text("#include <cuda/std/atomic>\nconstexpr int kValue = 1111;\n")
    units, builder = [project.unit(f"kernel{index}") for index in range(3)], project.builder()
    builder.build(units)
    assert [line.partition(" takes")[0] for line in project.progress if "memory" in line] == [
        "a batch of 3",
        "a batch of 2",
    ]
    assert len({builder.get(unit).files[".ptx"] for unit in units}) == 3
    assert project.builds == 1


def test_a_compile_error_is_tried_again_in_the_next_run(project):
    for run in ("one", "one", "two"):
        with pytest.raises(Failure):
            project.builder(run).get(project.unit(statement="undeclared();"))
    assert project.builds == 2


def test_a_broken_header_fails_every_kernel_with_its_error(project):
    project.header.write_text("#error broken header\n")
    units, builder = [project.unit(f"kernel{index}") for index in range(4)], project.builder()
    builder.build(units)
    for unit in units:
        with pytest.raises(Failure, match="broken header"):
            builder.get(unit)


def test_workers_that_share_a_cache_build_once(project):
    units = [project.unit(f"kernel{index}") for index in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: project.builder().build(units), range(4)))
    assert project.builds == 1
    assert project.progress[-1].startswith("built 4 of 4")


@pytest.mark.parametrize(
    ("count", "cores", "sizes"),
    [(8, 1, [8]), (8, 2, [4, 4]), (12, 16, [1] * 12), (40, 2, [20] * 2), (60, 2, [15] * 4)],
)
def test_batches_are_few_yet_keep_the_cores_busy(tmp_path, count, cores, sizes):
    project = Project(tmp_path, Nvcc)
    units = [project.unit(f"kernel{index}") for index in range(count)]
    batches = plan_batches(units, cores)
    assert list(map(len, batches)) == sizes
    assert [unit for batch in batches for unit in batch] == units


def test_a_heavy_kernel_is_built_alone_and_its_light_neighbours_together(tmp_path):
    project = Project(tmp_path, Nvcc)
    light = "SM90_Device_Gemm_f16t_f16n_f16t_tensorop_f32_128x128x64_1x1x1_{}_align8-8-8"
    names = [light.format(stages) + extra for stages in (3, 4) for extra in ("", "_epi_tma")]
    units = [Unit(parse_kernel(name), project.unit().compiler, Target.native(90)) for name in names]
    assert plan_batches(units, 1) == [[units[1]], [units[3]], units[::2]]


def test_a_group_is_not_divided_while_others_keep_the_cores_busy():
    assert divide([Group(12, 5, [2] * 12)] * 4, 4) == [(index, slice(0, 12)) for index in range(4)]


def test_batches_are_not_added_for_a_slightly_better_balance():
    groups = [Group(24, 5, [2.5] * 23), Group(24, 5, [2.5] * 23), Group(96, 12, [0.3] * 23)]
    assert divide(groups, 2) == [(index, slice(0, 23)) for index in range(3)]


def test_slow_kernels_get_smaller_batches():
    assert Group(24, 5, [2] * 8 + [4] * 4).spans(4) == [slice(0, 4), slice(4, 8), slice(8, 10), slice(10, 12)]


_SECONDS = st.lists(st.floats(0.1, 10), min_size=1, max_size=200)
_GROUPS = st.builds(Group, st.integers(1, 48), st.floats(0.1, 30), _SECONDS)


@given(st.lists(_GROUPS, min_size=1, max_size=5), st.integers(1, 64))
def test_each_kernel_is_in_one_batch_and_no_batch_is_too_large(groups, cores):
    batches = [(index, range(groups[index].size)[span]) for index, span in divide(groups, cores)]
    assert all(0 < len(members) <= groups[index].largest_batch for index, members in batches)
    assert sorted((index, member) for index, members in batches for member in members) == [
        (index, member) for index, group in enumerate(groups) for member in range(group.size)
    ]


def test_a_compiler_that_dies_without_an_error_says_so():
    assert first_error("", -9) == "the compiler was killed by signal 9"
