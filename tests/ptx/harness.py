"""Runs a few lines of PTX. ptxas assembles them first, so that no test rests on PTX that does not exist."""

import subprocess
import tempfile
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pytest

from conformance.arch import Target
from conformance.buffers import Buffer
from conformance.execution.plan import TENSOR_MAP_BYTES, Job, Launch
from conformance.execution.ptx.executor import CpuExecutor
from conformance.execution.ptx.types import DTYPES
from conformance.toolchain.toolkit import find_toolkit
from conformance.verdict import Failure

_MODULE = (Path(__file__).parent / "snippet.ptx").read_text()
# The first of these whose words are in a test's PTX is what it is written for.
_TARGETS = {
    ("tcgen05", "clusterlaunchcontrol", "redux.sync.max.abs", "m16n16", "m16n8."): "100a",
    ("block_scale", "kind::", "b8x16", "e2m1", "e2m3", "e3m2", "ue8m0"): "120a",
    ("wgmma", "setmaxnreg"): "90a",
    ("m16n8k4.row.col.f64", "mbarrier", "cluster", "bulk", "elect", "stmatrix", "proxy"): "90",
    ("s16x2", "u16x2", "relu.s32", "approx.bf16", "ftz.bf16", "add.v4.f32", "u32.bf16x2"): "90",
    ("e4m3", "e5m2"): "89",
}


@cache
def executor_on(run_on):
    if run_on == "cpu":
        return CpuExecutor()
    from conformance.execution.gpu import GpuExecutor

    return GpuExecutor()


def _buffer(name, rows, writable):
    lines = np.ascontiguousarray(rows).view(np.uint8).reshape(1, 1, -1)
    return Buffer(
        name, lines, np.zeros(1, np.int64), 16 if lines.size % 32 else 32, writable, rear_guard=256 * writable
    )


def _oldest_target(body):
    return next((target for words, target in _TARGETS.items() if any(word in body for word in words)), "80")


def run(body, inputs=None, *, words=1, target=None, declarations="", **options):
    """Each thread has %in at its row of `inputs`, %out at its row of `words` zeros, and its number in %t.

    %base and %first are the first rows of both. `declarations` stand before the entry.
    """
    oldest = Target.parse(target or _oldest_target(body))
    text = _MODULE.replace("DECLARATIONS", declarations).replace("BODY", body)
    text = text.replace("IN_BYTES", str(16 if inputs is None else inputs[0].nbytes))
    text = text.replace("OUT_BYTES", str(4 * words)).replace("sm_OLDEST", str(oldest))
    text = text.replace("VERSION", "8.8" if oldest.capability > 90 else "8.4")
    return run_module(text, oldest, ["snippet"], inputs, words=words, **options)


def run_module(
    text, oldest, entries, inputs=None, *, words=1, threads=32, blocks=1, cluster=1, shared=4096,
    tensor_map=None, run_on="cpu", timeout=5, launches=1,
):  # fmt: skip
    """Launches each of `entries` with the parameters of snippet.ptx, and returns the output.

    `tensor_map` makes the parameter `descriptor` from the addresses of the input and the output.
    """
    count = threads * blocks
    inputs = np.zeros((count, 4), np.uint32) if inputs is None else inputs
    buffers = _buffer("in", inputs, False), _buffer("out", np.zeros((count, words), np.uint32), True)
    executor = executor_on(run_on)
    built_for = Target(executor.device.capability, oldest.suffix) if executor.device.is_gpu else oldest
    if built_for.capability < oldest.capability or (oldest.suffix and built_for != oldest):
        pytest.skip(f"needs an SM{oldest.capability} GPU")
    with tempfile.TemporaryDirectory() as folder:
        files = {suffix: Path(folder, "snippet" + suffix) for suffix in (".ptx", ".cubin")}
        files[".ptx"].write_text(text)
        files[".cubin"].write_bytes(_assembled(text, built_for))
        executor.begin(Job(files, "snippet", {}, {}, 1, None, timeout))
        for _ in range(launches):
            pointers = [executor.place(buffer) for buffer in buffers]
            descriptor = executor.encode(tensor_map(*pointers)) if tensor_map else bytes(TENSOR_MAP_BYTES)
            parameters = np.array(pointers, np.uint64).tobytes(), descriptor
            for entry in entries:
                executor.launch(
                    Launch(entry, parameters, (blocks, 1, 1), (threads, 1, 1), shared, (cluster, 1, 1))
                )
    return buffers[1].payload_after(executor.read(buffers[1])).view(np.uint32).reshape(count, words)


@lru_cache(maxsize=8)
def _assembled(text, target):
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "snippet.ptx"), Path(folder, "snippet.cubin")
        source.write_text(text)
        ptxas = find_toolkit(None).nvcc.with_name("ptxas")
        subprocess.run([ptxas, f"-arch={target}", source, "-o", cubin], check=True)
        return cubin.read_bytes()


def failure_of(body, *arguments, **options):
    with pytest.raises(Failure) as caught:
        run(body, *arguments, **options)
    return caught.value


def wait_for(barrier, parity=0):
    attempt = f"mbarrier.try_wait.parity.shared::cta.b64 p, [{barrier}], {parity};"
    return f"{{ .reg .pred p; again: {attempt} @!p bra again; }}"


FIRST_THREAD = "mov.u32 %r31, %tid.x; setp.eq.u32 %p3, %r31, 0;"
"""Sets %p3 in the first thread of each block."""


def into_shared(size):
    """Copies `size` bytes from %base to the start of shared memory, and puts an mbarrier behind them."""
    barrier = f"%shared+{size}"
    return f"""{FIRST_THREAD} @%p3 mbarrier.init.shared::cta.b64 [{barrier}], 1; fence.proxy.async;
        bar.sync 0;
        @%p3 mbarrier.arrive.expect_tx.shared::cta.b64 _, [{barrier}], {size};
        @%p3 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
            [%shared], [%base], {size}, [{barrier}];
        {wait_for(barrier)}"""


def registers(name, count):
    return "{" + ", ".join(f"{name}{index}" for index in range(count)) + "}"


def store_all(name, count):
    return "".join(f"st.global.b32 [%out+{4 * index}], {name}{index};" for index in range(count))


def _typed(type_name, values):
    """Whole numbers wrap, so that a test can write -1 or 0xFFFFFFFF."""
    dtype = DTYPES["u8" if type_name == "pred" else type_name].base
    if dtype.kind in "iu":
        return np.array([int(value) % 2**64 for value in values], np.uint64).astype(dtype)
    return np.array(values, np.float64).astype(dtype)


def _register_type(type_name):
    if type_name in ("pred", "b8"):
        return type_name
    return f"b{max(16, 8 * DTYPES[type_name].itemsize)}"


def evaluate(opcode, types, rows, *, run_on="cpu", suffix=""):
    """`opcode d, a, b...` for each row of sources. `types` lists d's type and then each source's."""
    result, *sources = types.split()
    inputs = np.zeros((len(rows), len(sources), 8), np.uint8)
    lines = [f".reg .{_register_type(result)} d;"]
    for index, (type_name, column) in enumerate(zip(sources, zip(*rows, strict=True), strict=True)):
        content = _typed(type_name, column).view(np.uint8).reshape(len(rows), -1)
        inputs[:, index, : content.shape[1]] = content
        kind, address = _register_type(type_name), f"[%in+{8 * index}]"
        lines.append(f".reg .{kind} s{index};")
        if kind == "pred":
            lines.append(f"ld.global.b32 %r0, {address}; setp.ne.b32 s{index}, %r0, 0;")
        else:
            lines.append(f"ld.global.{kind} s{index}, {address};")
    lines.append(f"{opcode} d, {', '.join(f's{index}' for index in range(len(sources)))}{suffix};")
    if result == "pred":
        lines.append("selp.b32 %r0, 1, 0, d; st.global.b32 [%out], %r0;")
    else:
        lines.append(f"st.global.{_register_type(result)} [%out], d;")
    output = run("\n".join(lines), inputs, words=2, threads=len(rows), run_on=run_on).view(np.uint8)
    dtype = DTYPES[result]
    values = output[:, : dtype.itemsize].copy().view(dtype.base)
    return values if dtype.shape else values[:, 0]


def check(opcode, types, table, run_on, suffix=""):
    """Each row of `table` is the result and then the sources. The sign of a zero counts."""
    result = types.split()[0]
    actual = evaluate(opcode, types, [row[1:] for row in table], run_on=run_on, suffix=suffix)
    expected = _typed(result, [row[0] for row in table])
    if "f" in result:
        actual, expected = (list(map(repr, each.astype(np.float64).tolist())) for each in (actual, expected))
    assert list(actual) == list(expected)


def edited(body, old, new=""):
    assert old in body
    return body.replace(old, new)
