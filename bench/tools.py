"""What the benchmarks share: a job for sqlite3, the profilers' command lines, and timing."""

import argparse
import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any

Command = list[str]

# On the timer, so that figures from machines with and without a PMU compare.
RATE = ["-e", "cpu-clock", "-F", "999"]

ROUND = """
create table t(id integer primary key, k text, v real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 50000)
  insert into t select i, printf('%08x', i * 2654435761 % 4294967296), i * 0.5 from n;
create index by_k on t(k);
select count(*), sum(a.v) from t a join t b on a.k = b.k where a.k like '%a%';
select count(*) from (select substr(k, 1, 3), avg(v) from t group by 1 order by 2);
drop table t;
"""


def parser(description: str) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--build", type=Path, required=True, help="the build directory")
    return result


def output(command: Command) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)[:200]} failed:\n{done.stderr}")
    return done.stdout


def seconds(command: Command) -> float:
    start = time.perf_counter()
    output(command)
    return time.perf_counter() - start


def job(directory: Path, rounds: int) -> Command:
    script = directory / f"job-{rounds}.sql"
    script.write_text(ROUND * rounds)
    return ["sqlite3", ":memory:", f".read {script}"]


def paired(commands: list[Command], pairs: int) -> list[list[float]]:
    """Each command's times. The order turns round, so that drift favours none."""
    times: list[list[float]] = [[] for _ in commands]
    for pair in range(pairs):
        for step in range(len(commands)):
            index = (pair + step) % len(commands)
            times[index].append(seconds(commands[index]))
    return times


def peak_megabytes(command: Command) -> float:
    """The process's own high-water mark; wait4's would include its children."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s*(\d+)", status):
                peak = int(found[1])
            time.sleep(0.001)
    return peak * 1024 / 1e6


def row(name: str, ours: str, theirs: str = "", ratio: str = "") -> None:
    print(f"| {name} | {ours} | {theirs} | {ratio} |", flush=True)


def compare(name: str, ours: float, theirs: float, unit: str, digits: int = 1) -> None:
    ratio = f"1/{theirs / ours:.1f}" if 0 < 1.5 * ours < theirs else f"{ours / theirs:.2f}"
    row(name, f"{ours:.{digits}f}{unit}", f"{theirs:.{digits}f}{unit}", ratio)


class Profilers:
    """weft and perf, each recording to its own file in `directory`."""

    def __init__(self, build: Path, directory: Path) -> None:
        self.weft = str(build / "bin" / "weft")
        self.weft_data = directory / "weft.data"
        self.perf_data = directory / "perf.data"

    def weft_record(self, target: Command) -> Command:
        return [self.weft, "record", "-q", "-o", str(self.weft_data), *RATE, *target]

    def perf_record(self, target: Command) -> Command:
        # -N keeps perf from copying binaries into the home directory, which only makes it faster.
        options = ["-q", "-N", "-o", str(self.perf_data), "--call-graph", "dwarf"]
        return ["perf", "record", *options, *RATE, *target]

    def weft_report(self, *options: str) -> Command:
        return [self.weft, "report", "-i", str(self.weft_data), *options]

    def perf_report(self, *options: str) -> Command:
        return ["perf", "report", "-i", str(self.perf_data), "--stdio", *options]

    def weft_json(self, *options: str) -> Any:
        return json.loads(output(self.weft_report("--json", *options)))


def gap_count(report: Any, kind: str) -> int:
    return sum(gap["count"] for gap in report["gaps"] if gap["kind"] == kind)


def whole_percent(report: Any) -> float:
    """The share of stacks that reach their root."""
    return 100 * (1 - gap_count(report, "truncated_stacks") / int(report["samples"]))
