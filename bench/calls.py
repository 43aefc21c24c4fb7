"""The cost of tracing calls and of reading them, beside uftrace on a -pg build."""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from tools import Command, job, output, paired, parser, peak_megabytes, row

ROOT = Path(__file__).resolve().parent.parent
CALLS = 10_000_000
PROGRAMS = {
    "lua5.4": "/usr/bin/lua5.4",
    "redis-server": "/usr/bin/redis-server",
    "libsqlite3": "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0",
    "python3": "/usr/bin/python3",
}


class Tracers:
    """weft and uftrace, each recording to its own place in `directory`."""

    def __init__(self, build: Path, directory: Path) -> None:
        self.directory = directory
        self.weft = str(build / "bin" / "weft")
        self.weft_data = directory / "weft.data"
        self.uftrace_data = directory / "uftrace.data"

    def compile(self, source: Path, name: str, *flags: str) -> str:
        program = str(self.directory / name)
        output(["gcc", "-O2", "-g", *flags, str(source), "-o", program])
        return program

    def weft_record(self, options: Command, command: Command) -> Command:
        return [self.weft, "record", "-q", "-o", str(self.weft_data), *options, "--", *command]

    def uftrace_record(self, command: Command) -> Command:
        return ["uftrace", "record", "--no-libcall", "-d", str(self.uftrace_data), *command]

    def weft_read(self, *words: str) -> Command:
        return [self.weft, *words, "-i", str(self.weft_data)]

    def weft_json(self, *words: str) -> Any:
        return json.loads(output(self.weft_read(*words, "--json")))

    def forget(self) -> None:
        """So that no run pays for removing the last one's files."""
        self.weft_data.unlink(missing_ok=True)
        shutil.rmtree(self.uftrace_data, ignore_errors=True)


def cost_of(command: Command) -> tuple[float, float]:
    """Nanoseconds a call: as the program saw it, and of the whole run, until all is written."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    whole = (time.perf_counter() - start) * 1e9 / CALLS
    return float(done.stderr.split("ns_per_call")[1].split()[0]), whole


def measure_call(tools: Tracers, plain: str, with_pg: str, rounds: int) -> None:
    count = str(CALLS)
    commands = [[plain, count], [tools.compile(ROOT / "bench/two_stamps.c", "two_stamps")],
                tools.weft_record(["--calls", "--clock", "monotonic"], [plain, count]),
                tools.weft_record(["--calls"], [plain, count]),
                tools.uftrace_record([with_pg, count])]
    runs = []
    for _ in range(rounds):
        tools.forget()
        runs.append([cost_of(command) for command in commands])
    for part, name in enumerate(["cost of a call", "the same, with start-up and finish"]):
        bare, floor, monotonic, ours, theirs = (
            median(run[index][part] for run in runs) for index in range(len(commands)))
        ours, theirs = ours - bare, theirs - bare
        row(name, f"{ours:.1f} ns", f"{theirs:.0f} ns", f"1/{theirs / ours:.1f}")
        if part == 0:
            row("the same, beside two `rdtsc`", "", f"{floor:.1f} ns", f"{ours / floor:.2f}")
            row("the same, with `--clock monotonic`", f"{monotonic - bare:.1f} ns", "",
                f"1/{theirs / (monotonic - bare):.1f}")
    calls = {entry["name"]: entry["calls"] for entry in tools.weft_json("report")["functions"]}
    if calls["bench_leaf"] != CALLS:
        raise SystemExit(f"weft recorded {calls['bench_leaf']} of {CALLS} calls")


def measure_reading(tools: Tracers, plain: str) -> None:
    """The recordings are those that measure_call left."""
    report = tools.weft_read("report")
    replay = tools.weft_read("replay", "--min-time", "1ms")
    peer = ["uftrace", "report", "--no-pager", "-d", str(tools.uftrace_data)]
    ours, theirs = (median(times) for times in paired([report, peer], 5))
    row("`report` over 10 million calls", f"{ours * 1e3:.0f} ms", f"{theirs:.2f} s",
        f"1/{theirs / ours:.0f}")
    small = peak_megabytes(report), peak_megabytes(replay)
    tools.forget()
    output(tools.weft_record(["--calls"], [plain, str(10 * CALLS)]))
    longer = median(paired([report], 5)[0])
    row("`report` over 100 million", f"{longer * 1e3:.0f} ms, {longer / ours:.1f} times as long")
    for name, command, before in zip(["report", "replay"], [report, replay], small):
        row(f"memory of `{name}`: 10 million; 100 million",
            f"{before:.0f} MB; {peak_megabytes(command):.0f} MB")


def measure_sqlite(tools: Tracers) -> None:
    command = job(tools.directory, 2)
    traced = tools.weft_record(["--calls", "--calls=*@libsqlite3"], command)
    bare, ours = (median(times) for times in paired([command, traced], 5))
    events = 2 * tools.weft_json("info")["counts"]["calls"]
    size = tools.weft_data.stat().st_size / events
    row(f"bytes an event on sqlite3 ({events / 1e6:.0f} million)", f"{size:.2f}", "16",
        f"1/{16 / size:.0f}")
    row("sqlite3's time, with all of it traced", f"{ours / bare:.1f} times")


def measure_coverage(tools: Tracers) -> None:
    for name, path in PROGRAMS.items():
        listing = output([tools.weft, "list", "functions", "--json", "-x", path])
        patched = [entry["traceable"] for entry in json.loads(listing)["functions"]]
        row(f"functions patched in {name}",
            f"{100 * sum(patched) / len(patched):.2f}% of {len(patched):,}")


def measure_start(tools: Tracers) -> None:
    command = [PROGRAMS["redis-server"], "--version"]
    choices = {"one function": "--calls=main", "the executable": "--calls",
               "every module": "--calls=*@*"}
    commands = [command, *(tools.weft_record([option], command) for option in choices.values())]
    bare, *traced = (median(times) for times in paired(commands, 15))
    for name, seconds in zip(choices, traced):
        row(f"added to `redis-server --version`: {name}", f"{(seconds - bare) * 1e3:.0f} ms")
    execs = ["sh", "-c", "for i in $(seq 200); do /bin/true; done"]
    bare, ours = (median(t) for t in paired([execs, tools.weft_record(["--calls"], execs)], 5))
    row("added to each further exec", f"{(ours - bare) * 1e3 / 200:.1f} ms")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rounds", type=int, default=7, help="runs for the cost of a call")
    options = arguments.parse_args()
    # Under the build, as /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir=options.build) as name:
        tools = Tracers(options.build, Path(name))
        source = ROOT / "tests/workloads/callbench.c"
        plain = tools.compile(source, "callbench")
        print("| | weft | uftrace | ratio |\n|---|---|---|---|")
        measure_call(tools, plain, tools.compile(source, "callbench-pg", "-pg"), options.rounds)
        measure_reading(tools, plain)
        measure_sqlite(tools)
        measure_coverage(tools)
        measure_start(tools)


if __name__ == "__main__":
    main()
