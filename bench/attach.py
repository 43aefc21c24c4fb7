"""How long attaching and detaching hold up redis-server, by weft's record and by a client's."""

import json
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools import Command, output, parser, row


@contextmanager
def running(command: Command) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def redis(path: Path) -> Iterator[tuple[int, socket.socket]]:
    options = ["--port", "0", "--unixsocket", str(path), "--save", ""]
    with running(["redis-server", *options]) as server, socket.socket(socket.AF_UNIX) as client:
        while client.connect_ex(str(path)) != 0:
            time.sleep(0.01)
        yield server.pid, client


def longest_wait_ms(client: socket.socket, command: Command) -> float:
    """Of the requests that it makes, one at a time, while the command runs."""
    longest = 0.0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            start = time.perf_counter()
            client.sendall(b"PING\r\n")
            client.recv(64)
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.0001)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return longest * 1000


class Cycles:
    """Attaches, and keeps the length of each stop in milliseconds."""

    def __init__(self, weft: str, data: Path) -> None:
        self.weft = weft
        self.data = str(data)
        self.stops: dict[str, list[float]] = {}

    def record(self, pid: int) -> Command:
        options = ["-q", "-o", self.data, "--duration", "50ms"]
        return [self.weft, "record", *options, "--calls", "-p", str(pid)]

    def collect(self, names: list[str]) -> None:
        without_calls = [self.weft, "replay", "-i", self.data, "--json", "--min-time", "1h"]
        lines = output(without_calls).splitlines()
        pauses = [json.loads(line) for line in lines if '"pause"' in line]
        for name, pause in zip(names, pauses, strict=True):
            self.stops.setdefault(name, []).append(pause["fields"]["duration_ns"] / 1e6)


def summary(name: str, values: list[float]) -> None:
    row(name, f"{statistics.median(values):.2f} ms", f"{max(values):.2f} ms", str(len(values)))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--cycles", type=int, default=40)
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "socket"
        cycles = Cycles(str(arguments.build / "bin" / "weft"), Path(name) / "weft.data")
        load = ["redis-benchmark", "-s", str(path), "-l", "-q", "-c", "8", "-t", "set,get"]
        for _ in range(arguments.cycles):
            with redis(path) as (pid, client), running(load):
                for turn in ["first", "later"]:
                    output(cycles.record(pid))
                    cycles.collect([f"{turn} attach, to map", "attach, to patch", "detach"])
        with redis(path) as (pid, client):
            traced = [longest_wait_ms(client, cycles.record(pid)) for _ in range(arguments.cycles)]
            alone = [longest_wait_ms(client, ["sleep", "0.2"]) for _ in range(arguments.cycles)]
    row("", "median", "longest", "of")
    row("---", "---", "---", "---")
    for stop, lengths in sorted(cycles.stops.items()):
        summary(f"stop under load: {stop}", lengths)
    summary("a client's longest wait in a whole cycle", traced)
    summary("the same with no weft", alone)


if __name__ == "__main__":
    main()
