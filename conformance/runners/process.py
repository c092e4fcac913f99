"""A runner's own side: `python -m conformance.runners.process <SOCKET`."""

import gc
import os
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace

from conformance.allocator import keep_freed_memory
from conformance.execution.channel import HUNG_UP, Channel
from conformance.execution.child import exit_on_hang_up


def main() -> None:
    """It gets a function that makes its environment, and then tasks, each of which yields outcomes."""
    keep_freed_memory()
    end = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    channel = Channel(end)
    threading.Thread(target=exit_on_hang_up, args=[end], daemon=True).start()
    with suppress(*HUNG_UP), closing(channel.receive()()) as environment:
        channel.send("ready")
        # The modules live to the end, and the collector would walk them again and again.
        gc.freeze()
        while task := channel.receive():
            start, began = time.monotonic(), time.time()
            for outcome in task(environment):
                channel.send(replace(outcome, seconds=time.monotonic() - start, began=began))


if __name__ == "__main__":
    main()
