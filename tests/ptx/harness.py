"""Runs a few lines of PTX. ptxas assembles them first, so that no test rests on PTX that does not exist."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from conformance.buffers import Buffer
from conformance.execution.plan import Job, Launch
from conformance.execution.ptx.executor import CpuExecutor
from conformance.execution.ptx.types import DTYPES
from conformance.toolchain.toolkit import find_toolkit

_MODULE = (Path(__file__).parent / "snippet.ptx").read_text()


@cache
def _executor(run_on):
    if run_on == "cpu":
        return CpuExecutor()
    from conformance.execution.gpu import GpuExecutor

    return GpuExecutor()


def _buffer(name, rows, writable):
    lines = np.ascontiguousarray(rows).view(np.uint8).reshape(1, 1, -1)
    return Buffer(name, lines, np.zeros(1, np.int64), 16, writable, rear_guard=256 * writable)


def run(body, inputs=None, *, words=1, threads=32, blocks=1, run_on="cpu", timeout=5, launches=1):
    """Each thread has %in at its row of `inputs`, %out at its row of `words` zeros, and its number in %t."""
    count = threads * blocks
    inputs = np.zeros((count, 4), np.uint32) if inputs is None else inputs
    buffers = _buffer("in", inputs, False), _buffer("out", np.zeros((count, words), np.uint32), True)
    text = _MODULE.replace("BODY", body).replace("IN_BYTES", str(inputs[0].nbytes))
    executor = _executor(run_on)
    oldest = 90 if "m16n8k4.row.col.f64" in body else 89 if "e4m3" in body or "e5m2" in body else 80
    capability = executor.device.capability if executor.device.is_gpu else oldest
    if capability < oldest:
        pytest.skip(f"needs an SM{oldest} GPU")
    text, target = text.replace("OLDEST", str(oldest)), f"sm_{capability}"
    with tempfile.TemporaryDirectory() as folder:
        files = {suffix: Path(folder, "snippet" + suffix) for suffix in (".ptx", ".cubin")}
        files[".ptx"].write_text(text.replace("OUT_BYTES", str(4 * words)))
        ptxas = find_toolkit(None).nvcc.with_name("ptxas")
        subprocess.run([ptxas, f"-arch={target}", files[".ptx"], "-o", files[".cubin"]], check=True)
        executor.begin(Job(files, "snippet", {}, {}, 1, None, timeout))
        for _ in range(launches):
            pointers = np.array([executor.place(buffer) for buffer in buffers], np.uint64)
            executor.launch(Launch("snippet", (pointers.tobytes(),), (blocks, 1, 1), (threads, 1, 1), 4096))
    return buffers[1].payload_after(executor.read(buffers[1])).view(np.uint32).reshape(count, words)


def _typed(type_name, values):
    """Whole numbers wrap, so that a test can write -1 or 0xFFFFFFFF."""
    dtype = DTYPES["u8" if type_name == "pred" else type_name].base
    if dtype.kind in "iu":
        return np.array([int(value) % 2**64 for value in values], np.uint64).astype(dtype)
    return np.array(values, np.float64).astype(dtype)


def _register_type(type_name):
    return "pred" if type_name == "pred" else f"b{max(16, 8 * DTYPES[type_name].itemsize)}"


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
