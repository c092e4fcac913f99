"""`--problems`: files as people save them, and the problems that come of them."""

import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.errors import UsageError
from conformance.reference.casts import round_to
from conformance.testgen.family import LeftOut, OfferedShape
from conformance.testgen.registry import family_of
from conformance.testgen.shapes.files import UserShape, read_shapes
from tests.kernels import BLOCKWISE, FPROP, prepare
from tests.support import SMALL, conformance, gemm, read_junit

SHAPES = (UserShape(1024, 8, 16, 2, -0.5, 0), UserShape(3, 24, 32))


def _read(folder, content):
    (folder / "shapes.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_shapes(folder / "shapes.csv")


@pytest.mark.parametrize(
    "content",
    [
        "m,n,k,batch,alpha,beta\n1024,8,16,2,-0.5,0\n3,24,32,,,\n",
        "\ufeffM;N;K;Batch;Alpha;Beta\r\n1 024;8;16;2;-0,5;0\r\n;;;;;\r\n3;24;32\r\n",
        'Shapes, 2026\r\r"K", "N", "M", Batch Size, BETA, ALPHA\r16, 8, "1,024", 2.0, 0, -5e-1\r32,24,3\r',
        "# m\tn\tk\tbatch\talpha\tbeta\n1024\t8\t16\t2\t\N{MINUS SIGN}.5\t0\n# later\n\n3\t24\t32\n",
        "m  n  k  batch alpha beta\n1024 8 16 2 -0.5 0\n  3 24 32\n",
        "layer,m,n,k,batch,alpha,beta\nm\xfcde,1024,8,16,2,-0.5,0\n,3,24,32\nTotal,1027,32,48\n".encode(
            "cp1252"
        ),
        "Problem,Provider,m,n,k,A,alpha,beta,batch_count,cta_m\n"
        + "1,CUTLASS,1024,8,16,f16:row,-0.5,0,2,128\n" * 3
        + "Problem,Provider,m,n,k,A,alpha,beta,batch_count,cta_m\n2,CUTLASS,3,24,32,f16:row,,,1,64\n",
    ],
    ids=["plain", "spreadsheet", "title", "tabs", "aligned", "windows", "profiler"],
)
def test_every_spelling_gives_the_same_shapes(tmp_path, content):
    assert _read(tmp_path, content) == SHAPES


ROW = UserShape(8, 16, 32)


@pytest.mark.parametrize(
    ("content", "shapes"),
    [
        *((f"M,N,K,{name}\n8,16,32,4\n", [replace(ROW, batch=4)]) for name in ("L", "B", "BatchSize")),
        ("m,n,k,A,B\n8,16,32,f16:row,f16:column\n", [ROW]),
        ("L,m,n,k,batch\n12,8,16,32,4\n", [replace(ROW, batch=4)]),
        ("# m,k,n\nm,n,k\n8,16,32\n", [ROW]),
        ("m,n,k\n# m,k,n\n8,16,32\n", [ROW]),
        ("m,n,k\n8,16,32\n# sizes as m n k\n1,2,3\n", [ROW, UserShape(1, 2, 3)]),
        ("m,n,k\n8,16,32\n\nDecoder\nk,n,m\n3,2,1\n", [ROW, UserShape(1, 2, 3)]),
        ("m,n,k\n8,16,32\nk;n;m;batch\n3;2;1;5\n", [ROW, UserShape(1, 2, 3, 5)]),
        ("layer,m,n,k\n#2 proj,8,16,32\n# old,1,2,3\n#3 comes later\n", [ROW]),
        ("m,n,k\n#1,2,3\n8,16,32\n", [ROW]),
        ("#,m,n,k\n1,8,16,32\n", [ROW]),
        ("# m n k\n8 16 32\n", [ROW]),
        ("# m n k\n1 8 16 32\n", [ROW]),
        ("GEMM shapes as m n k\nm,n,k\n8,16,32\n", [ROW]),
        ("GEMM shapes as m n k\nlayers 1 to 12\nm,n,k\n8,16,32\n", [ROW]),
        ("GEMM shapes as m n k\n# m,n,k\n8,16,32\n", [ROW]),
        ("| m | n | k |\n|--:|--:|--:|\n| 8 | 16 | 32 |\n", [ROW]),
        ('layer,m,n,k\n"two\nlines",8,16,32\n', [ROW]),
        ("layer,m,n,k\nm n k proj,8,16,32\n", [ROW]),
    ],
)
def test_each_row_is_read_under_its_own_header(tmp_path, content, shapes):
    assert list(_read(tmp_path, content)) == shapes


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("m,n,k\n8,16,32\n# k,n,m\n3,2,1\n", "line 4: lines 1 and 3 name other columns"),
        ("m,n,k,L,B\n8,8,8,2,3\n", "several columns for batch"),
        ("layer,m,n,k\n#2 proj,8,1b,32\n", "line 2: n is '1b'"),
        ("m,n,k\n8,16,32\n8,x,32\nm,n,k\n1,2,3\n", "line 3: n is 'x'"),
        ("m,n,k\n8,x,32\nm,n,k\n1,2,3\n", "line 2: n is 'x'"),
        ("m,n,k\n8,16,32\nsome words\n", "line 3: n is empty"),
        ("", "no header line"),
        ("m,n\n1,2\n", "no header line"),
        ("m,n,k\n".encode("utf-16"), "UTF-8"),
        ("m,n,k\n\n", "no shapes"),
        ("m,n,k,M\n1,2,3,4\n", "line 1: there are several columns for m"),
        ("title\nm,n,k\n\n1,2\n", "line 4: k is empty"),
        ("m,n,k\n1,024,8,16\n", "line 2: it has 4 cells"),
        ("m;n;k\n4.096;8;16\n", "line 2: m is '4.096'"),
        ("m;n;k\n4,000;8;16\n", "line 2: m is '4,000'"),
        ("m,n,k\n8,0,8\n", "n is 0, and must be from 1"),
        ("m,n,k,batch\n8,8,8,70000\n", "from 1 to 65,535"),
        ("m,n,k,alpha\n8,8,8,nan\n", "alpha is 'nan'"),
        ('m,n,k\n"8,8,8\n8,8,8\n', "unexpected end of data"),
        ("m,n,k\n8,8,8\n9000000,9000000,8\n", "line 3: checking 9000000x9000000x8 takes about"),
        pytest.param(
            "m,n,k\n" + "".join(f"{m},8,8\n" for m in range(1, 10_002)), "limit is 10,000", id="many"
        ),
        pytest.param("m,n,k\n" + " " * 2**24, "limit of 16 MiB", id="large"),
    ],
)
def test_a_bad_file_names_its_line_and_its_cause_at_once(tmp_path, content, words):
    start = time.process_time()
    with pytest.raises(UsageError, match=words):
        _read(tmp_path, content)
    assert time.process_time() - start < 2


@given(st.text(alphabet='mnk,;" \t\r\n.-#e0189', max_size=40))
def test_any_text_gives_shapes_or_a_message(tmp_path_factory, text):
    try:
        assert _read(tmp_path_factory.getbasetemp(), f"m,n,k\n{text}")
    except UsageError as error:
        assert "shapes.csv" in str(error)  # noqa: PT017


def test_a_bad_file_stops_the_run_before_any_build(tmp_path):
    finished = conformance("run", SMALL.name, "--problems=nowhere.csv", cwd=tmp_path)
    assert (finished.returncode, "cannot read the shapes" in finished.stdout) == (4, True)


def shape_problems(kernel, shapes, has_gpu):
    offered = (OfferedShape(**vars(shape), runs_on_gpu=has_gpu) for shape in shapes)
    outcomes = [family_of(kernel).from_shape(kernel, shape) for shape in offered]
    left_out = [each for each in outcomes if isinstance(each, LeftOut)]
    return [each for each in outcomes if each not in left_out], Counter(left_out)


def test_what_a_kernel_leaves_out_is_counted():
    shapes = [UserShape(3, 8, 8), UserShape(8, 9, 8), UserShape(8, 8, 12), UserShape(1024, 1024, 1024)]
    problems, left_out = shape_problems(SMALL, shapes, has_gpu=False)
    assert ([problem.m for problem in problems], left_out) == (
        [3],
        {LeftOut.MISALIGNED: 2, LeftOut.TOO_LARGE: 1},
    )
    assert len(shape_problems(SMALL, shapes, has_gpu=True)[0]) == 2
    assert not family_of(FPROP).takes_shapes


@pytest.mark.slow
def test_a_shape_too_wide_for_the_cpu_is_left_out_and_the_rest_decide(tmp_path):
    kernel = gemm(a="f32", b="f32", output="f32", alignment=(1, 1, 1), tile=(32, 32, 16), warps=(2, 2, 1))
    wide = UserShape(2880, 2880, 16)
    assert shape_problems(kernel, [wide], has_gpu=False)[0], "its multiply-adds alone must not exclude it"
    (tmp_path / "shapes.csv").write_text(f"m,n,k\n{wide.m},{wide.n},{wide.k}\n16,16,16\n")
    options = "--problems=shapes.csv", "--run-on=cpu", "--compilers=nvcc", "--junitxml=junit.xml"
    finished = conformance("run", kernel.name, *options, cwd=tmp_path)
    (result,) = read_junit(tmp_path / "junit.xml").values()
    assert result.outcome == "passed", result.text
    assert (result.properties["shapes"], result.properties[LeftOut.TOO_LARGE]) == ("1", "1")
    assert "1 ran, 0 excluded by alignment, 1 too large for the CPU" in finished.stdout


INT8 = gemm(a="s8", b="s8", output="s8", accumulator="s32", alignment=(16, 16, 16), tile=(64, 64, 64))
COMPLEX = gemm(a="cf32", b="cf32", output="cf32", accumulator="cf32", alignment=(1, 1, 1), tile=(64, 64, 16))


@pytest.mark.parametrize(("alpha", "beta"), [(None, None), (1, 0), (0.1, 0.9), (-0.003, 2), (0, 1)])
@pytest.mark.parametrize(
    "kernel",
    [
        SMALL,
        gemm(accumulator="f16"),
        gemm(activation="gelu"),
        INT8,
        replace(INT8, compute="f32"),
        COMPLEX,
        BLOCKWISE,
    ],
    ids=["f16", "f16_sums", "gelu", "s8", "s8_scaled", "complex", "blockwise"],
)
def test_any_scalars_give_a_check_that_sees_one_missing_product(kernel, alpha, beta):
    (problem,), _ = shape_problems(kernel, [UserShape(68, 80, 1024, 1, alpha, beta)], has_gpu=True)
    trial = prepare(kernel, problem, np.random.default_rng(0))
    expectation, scale = trial.outputs[0].expectation, trial.arguments["alpha"]
    assert not expectation.rejects(expectation.rounded).any()
    if kernel is SMALL and alpha is not None:
        assert (scale, expectation.is_exact) == (np.float32(alpha), alpha in (0, 1))
    one_product = trial.operands["A"][..., :1] @ trial.operands["B"][:, :1]
    assert (
        not scale
        or expectation.rejects(round_to(kernel.output, expectation.ideal - scale * one_product)).any()
    )
