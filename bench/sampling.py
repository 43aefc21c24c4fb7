"""The cost of sampling Debian's sqlite3, beside perf record --call-graph dwarf."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from tools import (Command, Profilers, job, output, paired, parser, peak_megabytes, row, seconds,
                   whole_percent)


def interleaved(commands: list[Command]) -> list[float]:
    """Each command's time, as they take turns of 50 ms.

    A shared machine's speed drifts by tens of percent from one second to the next, which would
    drown the few percent that are to be measured. In turns, all commands meet the same drift.
    """
    times = [0.0] * len(commands)
    running: dict[int, subprocess.Popen[bytes]] = {}
    left = list(range(len(commands)))
    try:
        while left:
            for index in list(left):
                start = time.perf_counter()
                if index in running:
                    os.killpg(running[index].pid, signal.SIGCONT)
                else:
                    running[index] = subprocess.Popen(
                        commands[index], stdout=subprocess.DEVNULL, start_new_session=True
                    )
                with open(os.pidfd_open(running[index].pid)) as ended:
                    if select.select([ended], [], [], 0.05)[0]:
                        left.remove(index)
                    else:
                        os.killpg(running[index].pid, signal.SIGSTOP)
                times[index] += time.perf_counter() - start
    finally:
        for index in set(left) & set(running):
            os.killpg(running[index].pid, signal.SIGKILL)
    if any([process.wait() != 0 for process in running.values()]):
        raise SystemExit("a job failed")
    return times


def measure_short_job(tools: Profilers, short: Command, pairs: int) -> None:
    bare, weft = zip(*(interleaved([short, tools.weft_record(["--", *short])])
                       for _ in range(2 * pairs)))
    ours = median(t - b for t, b in zip(weft, bare))
    # Not in turns: perf sleeps as it ends, and a sleep would run on through the other's turn.
    whole, perf = paired([short, tools.perf_record(["--", *short])], pairs)
    theirs = median(t - b for t, b in zip(perf, whole))
    row("stacks that reach the root", f"{whole_percent(tools.weft_json()):.2f}%")
    row(f"wall time added to a {median(bare):.1f} s job", f"{ours * 1e3:.0f} ms",
        f"{theirs * 1e3:.0f} ms", f"{ours / theirs:.3f}")
    ours, theirs = (median(t) for t in paired([tools.weft_report(), tools.perf_report()], 5))
    row("`report`", f"{ours * 1e3:.1f} ms", f"{theirs * 1e3:.0f} ms", f"1/{theirs / ours:.0f}")
    ours, theirs = tools.weft_data.stat().st_size, tools.perf_data.stat().st_size
    row("file", f"{ours / 1e3:.1f} kB", f"{theirs / 1e6:.1f} MB", f"1/{theirs / ours:.0f}")


def measure_unwinding(build: Path, directory: Path, short: Command) -> None:
    results = directory / "unwind.json"
    output([str(build / "bench" / "unwind_bench"), f"--benchmark_out={results}",
            "--benchmark_repetitions=21", "--benchmark_min_time=0.1",
            "--benchmark_enable_random_interleaving=true", *short])
    report = json.loads(results.read_text())
    rates = {run["name"]: run["items_per_second"] for run in report["benchmarks"]}
    ours, theirs = 1e9 / rates["Passes/weft_median"], 1e9 / rates["Passes/libdw_median"]
    row("unwinding a frame (peer: libdw)", f"{ours:.1f} ns", f"{theirs:.0f} ns",
        f"1/{theirs / ours:.0f}")
    row("stacks that agree with libdw's", f"{100 * float(report['context']['agreement']):.2f}%")


def measure_long_job(tools: Profilers, long: Command, pairs: int) -> None:
    bare, weft = zip(*(interleaved([long, tools.weft_record(["--", *long])]) for _ in range(pairs)))
    slowdowns = [100 * (t / b - 1) for t, b in zip(weft, bare)]
    row(f"slowdown of a {median(bare):.0f} s job",
        f"{median(slowdowns):.1f}% (pairs: {min(slowdowns):.1f}% to {max(slowdowns):.1f}%)")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--pairs", type=int, default=9, help="paired runs for each time")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        tools = Profilers(options.build, directory)
        round_seconds = min(seconds(job(directory, 10)) for _ in range(3)) / 10
        rounds = max(1, round(1.5 / round_seconds))
        short = job(directory, rounds)
        print("| | weft | perf | ratio |\n|---|---|---|---|")
        measure_short_job(tools, short, options.pairs)
        measure_unwinding(options.build, directory, short)
        peaks = [peak_megabytes(tools.weft_record(["--", *command]))
                 for command in (short, job(directory, 10 * rounds))]
        row("recorder's memory, and on ten times the job", "{:.0f} MB, {:.0f} MB".format(*peaks))
        measure_long_job(tools, job(directory, round(10 / round_seconds)), options.pairs)


if __name__ == "__main__":
    main()
