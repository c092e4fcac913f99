"""A verdict must not depend on the order in which warps run."""

import numpy as np
import pytest

from conformance.execution.ptx import executor
from conformance.execution.ptx.interpreter.scheduler import Scheduler
from tests.ptx import test_barriers as barriers
from tests.ptx import test_bulk_copies as copies
from tests.ptx import test_tensor_memory as tensors
from tests.ptx import test_wgmma as wgmma
from tests.ptx.harness import edited, failure_of, run, wait_for


def erratic(seed):
    """A scheduler that runs one warp at a time, favours some of them, and ends waits at once."""
    random = np.random.default_rng(seed)

    class Erratic(Scheduler):
        def run(self):
            self._haste = random.random(self._grid.warp_count) ** 4
            super().run()

        def _next(self):
            self._end_waits()
            ready = np.logical_or.reduce(list(self._ready.values())).reshape(-1, 32).any(axis=1)
            chosen = self._grid.warp_of == np.argmax(ready * self._haste * random.random(ready.size))
            start = min(start for start, mask in self._ready.items() if (mask & chosen).any())
            mask = self._ready.pop(start)
            self._ready.add(start, mask & ~chosen)
            return start, mask & chosen

    return Erratic


def _kernels():
    """Each with its inputs and options, and the pieces of which it needs every one."""
    in_turns = {"threads": 64}
    yield "mbarriers", barriers.BY_MBARRIERS, None, in_turns, [barriers.WAIT, barriers.ACQUIRE, "bar.sync 0;"]
    yield "named", barriers.BY_NAME, None, in_turns, [barriers.NAMED_ACQUIRE, "bar.sync %r9, 64;"]
    pair = {"blocks": 2, "cluster": 2}
    yield "read a peer", barriers.READ_PEER, None, pair, [f"/* last */ {barriers.CLUSTER_SYNC}"]
    yield (
        "write a peer",
        barriers.WRITE_PEER,
        None,
        pair,
        ["barrier.cluster.wait;", "fence.mbarrier_init.release.cluster;"],
    )
    yield (
        "store",
        copies.STORE,
        copies.IMAGE,
        copies.STORING,
        ["fence.proxy.async;", "/* again */ bar.sync 0;"],
    )
    yield "multicast", copies.MULTICAST, copies.TENSOR, copies.MULTICASTING, [wait_for(copies.BARRIER)]
    body, image, count, _ = wgmma.product("f32 f16 f16", 8, 32)
    yield "wgmma", body, image, wgmma.OPTIONS | {"words": count}, [wgmma.WAIT, wgmma.COMMIT, wgmma.FENCE]
    issue, images, _ = tensors.product(256, 32, blocks=2)
    needed = [tensors.AWAIT_PRODUCT, f"/* last */ {tensors.CLUSTER_SYNC}"]
    yield "tcgen05", tensors.kernel(issue, 32, 2), images, tensors.OPTIONS | pair | {"words": 32}, needed


@pytest.mark.parametrize(
    ("body", "inputs", "options", "needed"), [pytest.param(*rest, id=name) for name, *rest in _kernels()]
)
def test_every_order_passes_a_right_kernel_and_fails_a_broken_one(body, inputs, options, needed, monkeypatch):
    expected = run(body, inputs, **options)
    for seed in range(6):
        monkeypatch.setattr(executor, "Scheduler", erratic(seed))
        assert (run(body, inputs, **options) == expected).all()
        for piece in needed:
            assert failure_of(edited(body, piece), inputs, **options).kind in ("race", "timeout")
