"""weft's top functions beside perf's, on a server, a parallel build and a Rust program."""

import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tools import Command, Profilers, gap_count, output, parser, whole_percent

ROOT = Path(__file__).resolve().parent.parent
Shares = dict[tuple[str, str], float]  # percent by module and function
UNNAMED = "(functions with no symbol)"


@cache
def key(module: str, symbol: str) -> tuple[str, str]:
    """The same for both tools.

    perf has a row for each address of a stripped function, so those are summed by module. It also
    has one for each instance of a generic Rust function, which weft sums under one name.
    """
    module = module.replace(".kallsyms", "")
    if re.fullmatch(r"0x[0-9a-f]+|0+|.*\+0x[0-9a-f]+|\[unknown\]", symbol):
        return module, UNNAMED
    name = symbol.split("@")[0]
    if name.startswith(("_Z", "_R")):
        name = output(["c++filt", "--no-params", "--no-verbose", name]).strip()
    return module, name


def percentages(samples: Counter[tuple[str, str]]) -> Shares:
    return {name: 100 * count / samples.total() for name, count in samples.items()}


def weft_shares(tools: Profilers) -> Shares:
    samples: Counter[tuple[str, str]] = Counter()
    for row in tools.weft_json("--no-inline")["functions"]:
        samples[key(row["module"], row.get("symbol", row["name"]))] += row["self_samples"]
    return percentages(samples)


def perf_shares(tools: Profilers) -> Shares:
    samples: Counter[tuple[str, str]] = Counter()
    options = ["--no-children", "--no-demangle", "-g", "none", "-F", "sample,dso,sym", "-t", "\t"]
    for line in output(tools.perf_report(*options)).splitlines():
        if found := re.fullmatch(r"\s*(\d+)\s*\t(\S+)\s*\t\[.\] (\S+).*", line):
            samples[key(found[2], found[3])] += int(found[1])
    return percentages(samples)


def compare(title: str, tools: Profilers, record: Callable[[Callable[[Command], Command]], None],
            rows: int) -> None:
    # Twice, as the first run also pays for faulting in the program and its memory.
    for recorder in (tools.weft_record, tools.perf_record, tools.weft_record):
        record(recorder)
    ours, theirs = weft_shares(tools), perf_shares(tools)
    report = tools.weft_json()
    print(f"\n{title}: {report['samples']} samples, {whole_percent(report):.1f}% whole stacks, "
          f"{gap_count(report, 'lost_samples')} lost\n")
    print("| function | module | weft | perf |\n|---|---|---|---|")
    names = sorted({*ours, *theirs}, key=lambda n: -max(ours.get(n, 0), theirs.get(n, 0)))
    for module, symbol in names[:rows]:
        shares = [f"{side.get((module, symbol), 0):.1f}%" for side in (ours, theirs)]
        print(f"| `{symbol[:70]}` | {module} | {shares[0]} | {shares[1]} |", flush=True)


@contextmanager
def running(command: Command) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def record_redis(directory: Path, recorder: Callable[[Command], Command]) -> None:
    socket = directory / "redis.sock"
    server = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--save", ""]
    load = ["redis-benchmark", "-s", str(socket), "-t", "set,get,zadd", "-r", "100000", "-P", "16",
            "-n", "1500000", "-q"]
    with running([*server, "--dir", str(directory)]) as pid:
        for _ in range(500):
            if socket.exists():
                break
            time.sleep(0.01)
        with running(recorder(["-p", str(pid)])):
            time.sleep(1)
            output(load)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=10, help="functions to show of each")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        tools = Profilers(options.build, directory)

        def run(title: str, command: Command) -> None:
            def record(recorder: Callable[[Command], Command]) -> None:
                output(recorder(["--", *command]))

            compare(title, tools, record, options.rows)

        compare("redis-server", tools, lambda r: record_redis(directory, r), options.rows)

        objects = [f"{source.stem}.o" for source in sorted(ROOT.glob("src/base/*.cpp"))]
        run("make -j4", ["make", "-sB", "-j4", "-C", name, f"VPATH={ROOT}/src/base",
                         f"CXXFLAGS=-std=c++20 -O2 -I{ROOT}/src", *objects])

        program = str(directory / "word_index")
        output(["rustc", "-O", "-g", str(ROOT / "bench" / "word_index.rs"), "-o", program])
        run("Rust", [program])


if __name__ == "__main__":
    main()
