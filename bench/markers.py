"""The cost and the size of a marker with two integers, beside an LTTng-UST tracepoint."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tools import Command, compare, output, paired, parser, peak_megabytes, row

ROOT = Path(__file__).resolve().parent.parent
MARKERS = 10_000_000
MARKERS_WHEN_OFF = 1_000_000_000


@dataclass
class Recorded:
    cost_ns: float  # as the program saw it
    whole_ns: float  # of the whole run, until all is written
    size: float  # in bytes


def compile_workload(program: Path, *flags: str) -> str:
    output(["gcc", "-O2", "-g", f"-I{ROOT}/include", f"-I{ROOT}/bench",
            str(ROOT / "bench/two_integers.c"), *flags, "-o", str(program)])
    return str(program)


def expect_all(tool: str, count: int) -> None:
    if count != MARKERS:
        raise SystemExit(f"{tool} recorded {count} of {MARKERS} markers")


class Weft:
    def __init__(self, build: Path, directory: Path) -> None:
        self.weft = str(build / "bin" / "weft")
        self.data = directory / "weft.data"
        self.program = compile_workload(directory / "with-weft")

    def record(self, arguments: Command) -> Recorded:
        self.data.unlink(missing_ok=True)
        start = time.perf_counter()
        cost = output([self.weft, "record", "-q", "-o", str(self.data), "--markers", "--",
                       self.program, str(MARKERS), *arguments])
        whole = (time.perf_counter() - start) * 1e9
        expect_all("weft", json.loads(output(self.read("info", "--json")))["counts"]["markers"])
        return Recorded(float(cost), whole / MARKERS, self.data.stat().st_size / MARKERS)

    def read(self, *words: str) -> Command:
        return [self.weft, *words, "-i", str(self.data)]


class Lttng:
    """With a home and a session daemon of its own."""

    def __init__(self, directory: Path) -> None:
        self.home = directory / "lttng"
        self.home.mkdir()
        self.trace = self.home / "trace"
        self.program = compile_workload(self.home / "with-lttng", "-DWITH_LTTNG", "-llttng-ust",
                                        "-ldl")
        self.prefix = ["env", f"LTTNG_HOME={self.home}", "LTTNG_UST_ALLOW_BLOCKING=1"]

    def control(self, *words: str) -> Command:
        # A member of the tracing group would be sent to the system's daemon.
        return [*self.prefix, "lttng", "--no-sessiond", "--group=no-such-group", *words]

    @contextmanager
    def daemon(self) -> Iterator[None]:
        command = [*self.prefix, "lttng-sessiond", "--no-kernel", "--quiet"]
        with subprocess.Popen(command) as daemon:
            try:
                while subprocess.run(self.control("list"), capture_output=True).returncode != 0:
                    if daemon.poll() is not None:
                        raise SystemExit("lttng-sessiond did not start")
                    time.sleep(0.05)
                yield
            finally:
                daemon.terminate()

    def record(self, arguments: Command) -> Recorded:
        shutil.rmtree(self.trace, ignore_errors=True)
        output(self.control("create", "bench", f"--output={self.trace}"))
        output(self.control("enable-channel", "--userspace", "--blocking-timeout=inf",
                            "--subbuf-size=1M", "--num-subbuf=8", "pairs"))
        output(self.control("enable-event", "--userspace", "--channel=pairs", "bench:pair"))
        output(self.control("start"))
        start = time.perf_counter()
        cost = output([*self.prefix, self.program, str(MARKERS), *arguments])
        output(self.control("stop"))
        whole = (time.perf_counter() - start) * 1e9
        output(self.control("destroy"))
        counts = re.findall(r"(\d+) Event messages", output(self.count()))
        expect_all("LTTng", int(counts[-1]))
        size = sum(file.stat().st_size for file in self.trace.rglob("*") if file.is_file())
        return Recorded(float(cost), whole / MARKERS, size / MARKERS)

    def count(self) -> Command:
        return ["babeltrace2", str(self.trace), "--component=sink.utils.counter",
                "--params=step=+0"]


def measure_on(weft: Weft, lttng: Lttng, empty: str, rounds: int) -> None:
    variants: dict[str, Command] = {"": [], ", with a random value": ["scattered"]}
    for name, arguments in variants.items():
        bare = float(output([empty, str(MARKERS_WHEN_OFF), *arguments]))
        runs = [(weft.record(arguments), lttng.record(arguments)) for _ in range(rounds)]
        ours, theirs = (
            Recorded(median(run.cost_ns for run in tool) - bare,
                     median(run.whole_ns for run in tool) - bare, median(run.size for run in tool))
            for tool in zip(*runs))
        compare(f"cost of a marker{name}", ours.cost_ns, theirs.cost_ns, " ns")
        if not arguments:
            compare("the same, with start-up and finish", ours.whole_ns, theirs.whole_ns, " ns")
        compare(f"bytes a marker{name}", ours.size, theirs.size, "", 2)


def measure_off(weft: Weft, lttng: Lttng, rounds: int) -> None:
    """The loop's own time is left in, as it is less than the noise."""
    commands = [[weft.program], [*lttng.prefix, lttng.program]]
    runs = [[float(output([*command, str(MARKERS_WHEN_OFF)])) for command in commands]
            for _ in range(rounds)]
    ours, theirs = (median(times) for times in zip(*runs))
    compare("a marker that is off", ours, theirs, " ns", 2)


def measure_reading(weft: Weft, lttng: Lttng) -> None:
    """The recordings are those that measure_on left."""
    ours, theirs = (median(times) for times in paired([weft.read("report"), lttng.count()], 3))
    compare("counting 10 million: `report`; babeltrace2", ours, theirs, " s", 2)
    row("memory of `report`", f"{peak_megabytes(weft.read('report')):.0f} MB")


def hide_system_daemon() -> None:
    """Root's daemon ignores LTTNG_HOME, so root goes on with a /run and a /dev/shm of its own."""
    if os.geteuid() != 0 or "WEFT_BENCH_IS_PRIVATE" in os.environ:
        return
    script = 'mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && exec "$@"'
    os.execvpe("unshare", ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable,
                           *sys.argv], os.environ | {"WEFT_BENCH_IS_PRIVATE": "1"})


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rounds", type=int, default=5, help="runs for each figure")
    options = arguments.parse_args()
    hide_system_daemon()
    # Under the build, as /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir=options.build) as name:
        directory = Path(name)
        weft, lttng = Weft(options.build, directory), Lttng(directory)
        empty = compile_workload(directory / "empty", "-DWEFT_DISABLE")
        print("| | weft | LTTng-UST | ratio |\n|---|---|---|---|")
        with lttng.daemon():
            measure_on(weft, lttng, empty, options.rounds)
            measure_off(weft, lttng, options.rounds)
        measure_reading(weft, lttng)


if __name__ == "__main__":
    main()
