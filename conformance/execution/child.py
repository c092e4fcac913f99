"""The sandbox's child: `python -m conformance.execution.child cpu|host|GPU_ORDINAL [unguarded] <SOCKET`."""

import os
import select
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from conformance.allocator import keep_freed_memory
from conformance.execution.executor import Executor
from conformance.verdict import CannotRun, Failure


def _create(kind: str, guarded: bool) -> Executor:
    # Imported here, because each takes time to import and the others have no use for it.
    if kind.isdigit():
        from conformance.execution.gpu import GpuExecutor

        return GpuExecutor(int(kind), guarded)
    if kind == "host":
        from conformance.execution.host import HostExecutor

        return HostExecutor()
    from conformance.execution.ptx.executor import CpuExecutor

    return CpuExecutor()


@contextmanager
def _sending_errors(connection: Connection) -> Iterator[None]:
    try:
        yield
    except (Failure, CannotRun) as verdict:
        connection.send(verdict)
    except Exception:
        connection.send(RuntimeError(f"the executor broke:\n{traceback.format_exc()}"))


def _exit_on_hang_up(connection: Connection) -> None:
    """A hung kernel must not outlive a parent that was killed."""
    watch = select.poll()
    watch.register(connection, select.POLLRDHUP)
    watch.poll()
    os._exit(1)


def main(kind: str, *flags: str) -> None:
    keep_freed_memory()
    connection = Connection(os.dup(sys.stdin.fileno()))
    threading.Thread(target=_exit_on_hang_up, args=[connection], daemon=True).start()
    with suppress(EOFError, ConnectionError), _sending_errors(connection):
        executor = _create(kind, guarded="unguarded" not in flags)
        connection.send("ready")
        while job := connection.recv():
            with _sending_errors(connection):
                connection.send(executor.run(job))


if __name__ == "__main__":
    main(*sys.argv[1:])
