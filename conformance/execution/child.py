"""The sandbox's child: `python -m conformance.execution.child EXECUTOR [unguarded] <SOCKET`.

EXECUTOR is the ordinal of a GPU, or `cpu` or `host` with a colon and the number of multiprocessors.
"""

import gc
import os
import select
import socket
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from conformance.allocator import keep_freed_memory
from conformance.execution.channel import HUNG_UP, Channel
from conformance.execution.executor import Executor
from conformance.verdict import CannotRun, Failure, MachineTrouble


def _create(kind: str, guarded: bool) -> Executor:
    # Imported here, because each takes time to import and the others have no use for it.
    if kind.isdigit():
        from conformance.execution.gpu import GpuExecutor

        return GpuExecutor(int(kind), guarded)
    name, _, multiprocessors = kind.partition(":")
    if name == "host":
        from conformance.execution.host import HostExecutor

        return HostExecutor()
    from conformance.execution.ptx.executor import CpuExecutor

    return CpuExecutor(int(multiprocessors))


@contextmanager
def _sending_errors(channel: Channel) -> Iterator[None]:
    try:
        yield
    except (Failure, CannotRun) as verdict:
        channel.send(verdict)
    except MachineTrouble as error:
        channel.send(MachineTrouble(f"the GPU's driver answered {error}"))
    except MemoryError:
        channel.send(MachineTrouble("the process that runs the kernels is out of memory"))
    except Exception:
        channel.send(RuntimeError(f"the executor broke:\n{traceback.format_exc()}"))


def exit_on_hang_up(end: socket.socket) -> None:
    """A hung kernel must not outlive a parent that was killed."""
    watch = select.poll()
    watch.register(end, select.POLLRDHUP)
    watch.poll()
    os._exit(1)


def main(kind: str, *flags: str) -> None:
    keep_freed_memory()
    # A decoded kernel is many small objects that all stay, so frequent collections only cost time.
    gc.set_threshold(100_000)
    end = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    channel = Channel.taking_memory(end)
    threading.Thread(target=exit_on_hang_up, args=[end], daemon=True).start()
    with suppress(*HUNG_UP), _sending_errors(channel):
        executor = _create(kind, guarded="unguarded" not in flags)
        channel.send("ready")
        while job := channel.receive():
            with _sending_errors(channel):
                channel.send(executor.run(job))


if __name__ == "__main__":
    main(*sys.argv[1:])
