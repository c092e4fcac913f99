"""TMA's im2col mode, and descriptors that a kernel changes."""

from itertools import islice, product

import numpy as np
import pytest

from conformance.execution.plan import Im2colMap, TiledMap
from tests.ptx.harness import FIRST_THREAD, edited, failure_of, run, wait_for
from tests.ptx.test_bulk_copies import BARRIER, MAP, OPTIONS

# Three images of 4 by 5 pixels, with 8 channels.
IMAGES = np.arange(1, 1 + 3 * 4 * 5 * 8, dtype=np.uint16).reshape(3, 4, 5, 8)
PIXELS = 24
AWAIT = f"""{FIRST_THREAD} {MAP} @%p3 mbarrier.init.shared.b64 [{BARRIER}], 1; fence.proxy.async; bar.sync 0;
    @%p3 mbarrier.arrive.expect_tx.shared.b64 _, [{BARRIER}], SIZE; COPY {wait_for(BARRIER)}
    mad.lo.u32 %r9, %r31, 16, %shared; ld.shared.v4.b32 {{%r0,%r1,%r2,%r3}}, [%r9];
    st.global.v4.b32 [%out], {{%r0,%r1,%r2,%r3}};"""


def _im2col(lower, upper, steps):
    return lambda inputs, _: Im2colMap(
        inputs, (8, 5, 4, 3), (16, 80, 320), (1, *steps, 1), 1, 0, 0, 0, 0, lower, upper, 8, PIXELS
    )


def _gather(start, tap):
    copy = f"""mov.u16 %h0, {tap[0]}; mov.u16 %h1, {tap[1]};
        @%p3 cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes
        [%shared], [%rd7, {{0, {", ".join(map(str, start))}}}], [{BARRIER}], {{%h0, %h1}};"""
    return AWAIT.replace("COPY", copy).replace("SIZE", str(16 * PIXELS))


@pytest.mark.parametrize(
    ("lower", "upper", "steps", "start", "tap"),
    [
        ((0, 0), (0, 0), (1, 1), (3, 2, 0), (0, 0)),
        ((-1, -2), (-2, 1), (1, 1), (1, -2, 1), (2, 1)),
        ((-1, 0), (0, -1), (3, 2), (2, 2, 0), (1, 1)),
    ],
    ids=["into the next image", "padding and a tap", "strides, and past the last image"],
)
def test_im2col_walks_between_the_corners(lower, upper, steps, start, tap, run_on):
    columns, rows = (range(lower[axis], size + upper[axis], steps[axis]) for axis, size in enumerate((5, 4)))
    walk = [(w, h, image) for image, h, w in product(range(9), rows, columns)]
    padded = np.pad(IMAGES, ((0, 6), (4, 4), (4, 4), (0, 0)))
    expected = [
        padded[n, h + tap[1] + 4, w + tap[0] + 4] for w, h, n in islice(walk, walk.index(start), None)
    ]
    output = run(
        _gather(start, tap), IMAGES, tensor_map=_im2col(lower, upper, steps), run_on=run_on, **OPTIONS
    )
    assert (output.view(np.uint16)[:PIXELS] == expected[:PIXELS]).all()


def test_im2col_refuses_a_start_outside_the_corners_and_corners_too_far_out():
    outside = failure_of(
        _gather((4, 0, 0), (0, 0)), IMAGES, tensor_map=_im2col((0, 0), (-1, 0), (1, 1)), **OPTIONS
    )
    assert "outside the corners" in outside.headline
    far = failure_of(
        _gather((0, 0, 0), (0, 0)), IMAGES, tensor_map=_im2col((-129, 0), (0, 0), (1, 1)), **OPTIONS
    )
    assert "corners from -128 to 127" in far.headline


ACQUIRE = "fence.proxy.tensormap::generic.acquire.gpu [%rd6], 128;"
# The first warp copies the descriptor to shared memory, changes it, and publishes it in the output.
CHANGED = AWAIT.replace("SIZE", "64").replace(
    "COPY",
    f"""add.u64 %rd6, %first, 2175; and.b64 %rd6, %rd6, -128; add.u64 %rd5, %base, 320;
    setp.ge.u32 %p2, %t, 32; @%p2 bra done; setp.lt.u32 %p1, %t, 8;
    mad.wide.u32 %rd4, %t, 16, %rd7; mad.lo.u32 %r8, %t, 16, %shared;
    @%p1 ld.v4.b32 {{%r0,%r1,%r2,%r3}}, [%rd4]; @%p1 st.shared.v4.b32 [%r8+1024], {{%r0,%r1,%r2,%r3}};
    bar.warp.sync -1; add.u32 %r7, %shared, 1024;
    @%p3 tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%r7], %rd5;
    @%p3 tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%r7], 1, 3;
    @%p3 tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%r7], 0, 48;
    bar.warp.sync -1;
    tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%rd6], [%r7], 128;
    {ACQUIRE}
    @%p3 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
        [%shared], [%rd6, {{0, 0}}], [{BARRIER}];
    done:""",
)


def _rows(inputs, _):
    return TiledMap(inputs, (8, 60), (16,), (1, 1), 1, 0, 0, 0, 0, (8, 4))


def test_a_kernel_changes_a_descriptor_s_address_extent_and_stride(run_on):
    output = run(CHANGED, IMAGES, tensor_map=_rows, run_on=run_on, target="90a", **OPTIONS)
    pixels = IMAGES.reshape(-1, 8)
    assert (output.view(np.uint16)[:4] == [pixels[20], pixels[23], pixels[26], [0] * 8]).all()


def test_a_changed_descriptor_must_be_acquired():
    failure = failure_of(edited(CHANGED, ACQUIRE), IMAGES, tensor_map=_rows, target="90a", **OPTIONS)
    assert (failure.kind, "fence.proxy.tensormap" in failure.headline) == ("race", True)
