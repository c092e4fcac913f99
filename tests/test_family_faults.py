"""Faults planted in the headers of the families other than GEMM. Each fails its own case, and no other."""

from dataclasses import replace

import pytest

from tests.kernels import EPILOGUE, FPROP, FPROP_3D, REDUCTION, WALK
from tests.planted import Fault, edited_headers
from tests.support import conformance, read_junit

pytestmark = pytest.mark.slow

CONV = "conv/threadblock/conv{}_tile_access_iterator_analytic.h"
ACCESSES = "transform/threadblock/predicated_tile_access_iterator.h"

FAULTS = {
    "dilation_of_the_other_axis": Fault(
        replace(FPROP, iterator="analytic"),
        "mismatch",
        CONV.format("2d_fprop_activation"),
        r"dilation_h",
        "dilation_w",
    ),
    "depth_not_mirrored": Fault(
        replace(FPROP_3D, operator="wgrad", iterator="analytic"),
        "mismatch",
        CONV.format("3d_wgrad_activation"),
        r"t = \(problem_size_\.T - 1 - t\);",
        "",
    ),
    "last_partitions_dropped": Fault(
        replace(REDUCTION, partitions=3),
        "mismatch",
        "reduction/kernel/reduce_split_k.h",
        r"; k < params\.partitions;",
        "; k + 2 * (kPartitionsPerStage == 3 && k > 0) < params.partitions;",
    ),
    "quads_exchanged": Fault(
        replace(EPILOGUE, accumulator="f16"),
        "mismatch",
        "epilogue/warp/tile_iterator_volta_tensor_op.h",
        r"quad_row_idx = .*;",
        "quad_row_idx = ((quad_id & 4) >> 2) + 2 * (quad_id & 1);",
    ),
    "store_past_the_last_column": Fault(
        replace(EPILOGUE, alignment=2),
        "out_of_bounds",
        "epilogue/threadblock/predicated_tile_iterator.h",
        r"< extent\.column\(\)",
        r"\g<0> + (kElementsPerAccess == 2)",
    ),
    "residue_visited_twice": Fault(
        replace(WALK, threads=32),
        "mismatch",
        ACCESSES,
        r"threadblock_offset\.strided\(\) \+ residue_size",
        r"\g<0> + (ThreadMap::kThreads == 32)",
    ),
    "edge_never_visited": Fault(
        replace(WALK, threads=128),
        "mismatch",
        ACCESSES,
        r"guard = \(coord\.contiguous\(\)",
        r"\g<0> + 2 * (ThreadMap::kThreads == 128)",
    ),
}
CLEAN = [replace(FPROP, iterator="auto"), REDUCTION, EPILOGUE, WALK]


@pytest.fixture(scope="module")
def results(run_on, tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    headers = edited_headers(folder, *((f.header, f.pattern, f.replacement) for f in FAULTS.values()))
    names = [kernel.name for kernel in (*CLEAN, *(fault.kernel for fault in FAULTS.values()))]
    options = [f"--run-on={run_on}", f"--cutlass={headers}", "--compilers=nvrtc,host", "--junitxml=junit.xml"]
    finished = conformance("run", *names, *options, "--shrink-time=0", "--locate=0", cwd=folder)
    assert finished.returncode == 1, finished.stdout
    return read_junit(folder / "junit.xml")


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_fails_in_its_own_way(results, name):
    fault = FAULTS[name]
    for compiler in fault.kernel.compilers[1:]:
        result = results[f"test_{fault.kernel.name}_{compiler}"]
        assert (result.outcome, result.properties.get("failure")) == ("failure", fault.failure), result.text


def test_other_cases_still_pass(results):
    assert {results[f"test_{kernel.name}_nvrtc"].outcome for kernel in CLEAN} == {"passed"}


def test_a_walk_counts_the_visits(results):
    for name, count in (("residue_visited_twice", 2), ("edge_never_visited", 0)):
        text = results[f"test_{FAULTS[name].kernel.name}_host"].text
        assert "elements of visits differ" in text
        assert f"expected 1.0  got {count}.0" in text


def test_plain_cxx_runs_on_the_host_and_gives_the_device_s_bits(results):
    host, device = (results[f"test_{WALK.name}_{compiler}"].properties for compiler in ("host", "nvrtc"))
    assert (host["ran_on"], host["target"], host["compiler"]) == ("host",) * 3
    assert host["output_digest"] == device["output_digest"] != "none"


def test_junit_records_what_the_iterator_auto_became(results):
    assert results[f"test_{CLEAN[0].name}_nvrtc"].properties["iterator"] == "optimized"
