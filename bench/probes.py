"""The cost of a probe's hit beside a uprobe of perf's, and of resolving a line beside gdb."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tools import Command, compare, output, paired, parser, peak_megabytes, row

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "bench/probed_loop.c"
GROUP = f"weft_bench_{os.getpid()}"
SLOW_HITS = 200_000


class Probers:
    def __init__(self, build: Path, directory: Path) -> None:
        self.weft = str(build / "bin" / "weft")
        self.data = str(directory / "recording")
        self.program = str(directory / "probed_loop")
        output(["gcc", "-O2", "-g", str(SOURCE), "-o", self.program])
        self.bare = float(output([self.program, "100000000"]))

    def record(self, options: Command, calls: int) -> float:
        command = [self.weft, "record", "-q", "-o", self.data, *options]
        return float(output([*command, "--", self.program, str(calls)])) - self.bare

    def read(self, *words: str) -> str:
        return output([self.weft, *words, "--json", "-i", self.data])

    def with_weft(self, options: Command, calls: int, hits: int) -> float:
        cost = self.record(options, calls)
        if (counted := json.loads(self.read("info"))["counts"]["probe_hits"]) != hits:
            raise SystemExit(f"weft recorded {counted} of {hits} hits")
        return cost

    def system_calls(self, probe: str) -> float:
        """For each hit, as the kernel counts them."""
        calls = 1000
        self.record(["--probe", probe, "-e", "syscalls:sys_enter_process_vm_readv",
                     "--stack-size", "0"], calls)
        return int(json.loads(self.read("info"))["counts"]["samples"]) / calls

    def with_perf(self, probe: str) -> float:
        output(["perf", "probe", "-q", "-x", self.program, "--add", f"{GROUP}:hit={probe}"])
        try:
            cost = output(["perf", "record", "-q", "-N", "-m", "64M", "-o", self.data, "-e",
                           f"{GROUP}:hit", "--", self.program, str(SLOW_HITS)])
        finally:
            output(["perf", "probe", "-q", "--del", f"{GROUP}:*"])
        stats = output(["perf", "report", "--stats", "-i", self.data])
        if not re.search(rf"SAMPLE events:\s+{SLOW_HITS}\b", stats):
            raise SystemExit(f"perf did not record {SLOW_HITS} hits:\n{stats}")
        return float(cost) - self.bare


def measure_hits(probers: Probers, rounds: int) -> None:
    lines = SOURCE.read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(lines) if text.endswith("with_stack_values"))
    near = {
        "two values in registers": "visit round value",
        "two values on the stack": f"{SOURCE.name}:{line} on_stack also_on_stack",
    }
    behind_pointers = {
        "a string literal": "visit literal:string",
        "two members behind a pointer": "visit order->id order->amount",
        "a string behind three pointers": "visit order->customer->name:string",
    }
    for name, probe in (near | behind_pointers).items():
        hits = SLOW_HITS * (50 if name in near else 1)
        runs = [(probers.with_weft(["--probe", probe], hits, hits), probers.with_perf(probe))
                for _ in range(rounds)]
        ours, theirs = (median(times) for times in zip(*runs))
        calls = probers.system_calls(probe)
        compare(f"a hit with {name} (system calls: {calls:.0f})", ours, theirs, " ns", 0)
    alone = {
        "a hit that its condition drops": (["--probe", "visit round if value < 0"], 50, 0),
        "a hit with a value that is computed": (["--probe", "visit round value:u64"], 50, 1),
        "a hit with its stack": (["--probe", "visit round", "--probe-stacks"], 1, 1),
    }
    for name, (options, scale, share) in alone.items():
        calls = SLOW_HITS * scale
        cost = median(probers.with_weft(options, calls, calls * share) for _ in range(rounds))
        row(name, f"{cost:.0f} ns")


def measure_resolving(weft: str, binary: Path, places: list[str]) -> None:
    sections = output(["size", "-A", str(binary)])
    size = sum(int(bytes) for bytes in re.findall(r"^\.debug_\w+\s+(\d+)", sections, re.M))
    for place in places:
        ours = [weft, "list", "vars", place, "-x", str(binary)]
        theirs = ["gdb", "-batch", "-nx", "-ex", f"break {place}", str(binary)]
        if "Breakpoint 1 at" not in output(theirs):
            raise SystemExit(f"gdb does not know {place}")
        our_time, their_time = (median(times) for times in paired([ours, theirs], 3))
        compare(f"resolving `{place}` in {size / 1e6:.0f} MB of DWARF; gdb", our_time, their_time,
                " s", 2)
    row("memory for that", f"{peak_megabytes(ours):.0f} MB", f"{peak_megabytes(theirs):.0f} MB")


def mount_tracefs_privately() -> None:
    if os.geteuid() != 0:
        raise SystemExit("perf's uprobes need root; run this suite as root")
    if "WEFT_BENCH_IS_PRIVATE" in os.environ:
        return
    script = 'mountpoint -q "$0" || mount -t tracefs none "$0" && exec "$@"'
    os.execvpe("unshare", ["unshare", "--mount", "sh", "-c", script, "/sys/kernel/tracing",
                           sys.executable, *sys.argv], os.environ | {"WEFT_BENCH_IS_PRIVATE": "1"})


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rounds", type=int, default=5, help="runs for each figure")
    arguments.add_argument("--binary", type=Path, help="a large one (default: the guest's vmlinux)")
    arguments.add_argument("--place", action="append", help="a FILE:LINE or a function in it")
    options = arguments.parse_args()
    mount_tracefs_privately()
    print("| | weft | peer | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=options.build) as name:
        probers = Probers(options.build, Path(name))
        measure_hits(probers, options.rounds)
    binary = options.binary or options.build / "guest/kernel/vmlinux"
    if not options.binary and not binary.exists():
        subprocess.run([ROOT / "scripts/test-guest", "--debug-kernel", "--", "true"], check=True)
    places = options.place
    if not places:
        listed = output([probers.weft, "list", "lines", "vfs_read", "-x", str(binary), "--json"])
        lines = [line for line in json.loads(listed)["functions"][0]["lines"] if line["can_probe"]]
        places = ["vfs_read", f"fs/read_write.c:{lines[len(lines) // 2]['line']}"]
    measure_resolving(probers.weft, binary, places)


if __name__ == "__main__":
    main()
