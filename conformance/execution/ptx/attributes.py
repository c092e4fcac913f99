"""What the CPU executor says of itself when host code calls cudaDeviceGetAttribute."""

from conformance.arch import REGISTERS_PER_BLOCK, SHARED_BYTES, WARP_SIZE

MOST_THREADS_PER_BLOCK = 1024
_THREADS_PER_MULTIPROCESSOR = {75: 1024} | dict.fromkeys((86, 87, 88, 89, 110, 120, 121), 1536)


def attributes_of(capability: int) -> dict[int, int]:
    """By cudaDeviceAttr, the limits of a GPU of that compute capability."""
    # No kernel's name has the tag SM86. It has the shared memory of SM89, and any other that of its elder.
    alike = 89 if capability in (86, 88) else max(arch for arch in SHARED_BYTES if arch <= capability)
    shared_bytes = SHARED_BYTES[alike]
    # From SM80 on, the driver keeps 1 KiB for each block.
    shared_per_multiprocessor = max(64 << 10, shared_bytes + 1024 * (capability >= 80))
    return {
        1: MOST_THREADS_PER_BLOCK,
        2: MOST_THREADS_PER_BLOCK,  # A block along x, y and z.
        3: MOST_THREADS_PER_BLOCK,
        4: 64,
        5: (1 << 31) - 1,  # A grid along x, y and z.
        6: 65535,
        7: 65535,
        8: 48 << 10,  # Shared memory for a block that does not opt in to more.
        10: WARP_SIZE,
        12: REGISTERS_PER_BLOCK,
        38: 4 << 20,  # The L2 cache, which no architecture fixes.
        39: _THREADS_PER_MULTIPROCESSOR.get(capability, 2048),
        75: capability // 10,
        76: capability % 10,
        81: shared_per_multiprocessor,
        82: REGISTERS_PER_BLOCK,  # A multiprocessor has as many.
        97: shared_bytes,
    }
