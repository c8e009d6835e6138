"""The worker process: reads batches from its standard input, and answers on its standard output."""

import faulthandler
import os
import pickle
import sys
import threading
import time
from contextlib import suppress

from bench.models.model import Model
from bench.runner.fitting import Fitter, loading
from bench.runner.marker import map_marker

READY = b"forebench worker ready\n"


def main() -> None:
    # The standard streams move to private descriptors, so that no model can touch them, even from
    # native code. Standard error is a file: the marker, then any last words.
    requests, replies, log = (os.dup(descriptor) for descriptor in range(3))
    fitter = Fitter(map_marker(log))
    faulthandler.enable(log, all_threads=False)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    del sys.argv[1:]
    _hide_from_forks([requests, replies], nowhere)
    if sys.platform != "linux":
        threading.Thread(target=_follow_parent, args=(os.getppid(),), daemon=True).start()
    models: dict[int, Model] = {}
    with os.fdopen(requests, "rb") as reader, os.fdopen(replies, "wb") as writer:
        writer.write(READY)
        while reader.peek(1):
            try:
                batch, needed = pickle.load(reader)
                if batch is None:
                    for load in needed:
                        with suppress(Exception), loading():  # The fit that needs it will say why.
                            load()
                    continue
                models |= {number: pickle.loads(model) for number, model in needed.items()}
                pickle.dump(fitter.run(batch, models), writer, pickle.HIGHEST_PROTOCOL)
                writer.flush()
            except BaseException:
                os.dup2(log, 2)
                raise


def _hide_from_forks(pipes: list[int], nowhere: int) -> None:
    """A model's fork may outlive us, and the driver learns of our death when the pipes close."""

    def hide() -> None:
        while pipes:  # Emptied, since a fork's own forks may have other files under these numbers.
            os.dup2(nowhere, pipes.pop())

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=hide)


def _follow_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
