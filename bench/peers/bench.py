"""The Python end of the peer protocol: bench.py FILE serves FILE's functions.

See ../doc.go.
"""

import itertools
import os
import platform
import runpy
import sys
from time import perf_counter_ns


def answer(line):
    print(line, file=sys.__stdout__, flush=True)


class B:
    """Drives one function's loop."""

    def __init__(self):
        self._elapsed = 0
        self._since = None

    def loop(self):
        """Yields once for each operation."""
        return itertools.chain.from_iterable(itertools.repeat(None, n) for n in self.batches())

    def batches(self):
        """Yields how many operations to do next."""
        answer("ready")
        while n := int(sys.stdin.readline()):
            self._elapsed = 0
            self.resume()
            yield n
            self.pause()
            answer(self._elapsed)

    def pause(self):
        if self._since is not None:
            self._elapsed += perf_counter_ns() - self._since
        self._since = None

    def resume(self):
        self._since = perf_counter_ns()


def parse(arg):
    try:
        return int(arg)
    except ValueError:
        return arg


def main():
    sys.stdout = sys.stderr  # a stray print must not reach the protocol
    peer = runpy.run_path(sys.argv[1])
    answer(", ".join(filter(None, [f"Python {platform.python_version()}", peer.get("ABOUT")])))
    for line in sys.stdin:
        name, folder, *args = line.rstrip("\n").split("\t")
        os.chdir(folder)
        peer[name](B(), *map(parse, args))
        answer("done")


if __name__ == "__main__":
    main()
