"""What the benchmarks share: the two profilers' command lines, and running things."""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

Command = list[str]

# On the timer, so that figures from machines with and without a PMU compare.
RATE = ["-e", "cpu-clock", "-F", "999"]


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
