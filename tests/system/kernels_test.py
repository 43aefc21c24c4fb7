"""Older kernels, as tests/workloads/old_kernel.c simulates them, and the manual's table of them."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ORDINARY_UID, SOURCE, Json, WeftTest, Word, await_text, main

NEWEST_WITHOUT = {"5.0": "4.20", "6.0": "5.19"}


def sysctl(name: str, default: int = 0) -> int:
    path = Path("/proc/sys/kernel") / name
    return int(path.read_text()) if path.exists() else default


def release_before(release: str) -> str:
    major, minor = release.split(".")
    return NEWEST_WITHOUT.get(release, f"{major}.{int(minor) - 1}")


class OldKernelTest(WeftTest):
    def linux(self, release: str) -> list[Word]:
        return [self.workload("old_kernel"), self.workload("old-kernel.so"), release]

    def doctor_on(self, release: str) -> dict[str, Json]:
        checks = json.loads(self.call(*self.linux(release), "weft", "doctor", "--json").stdout)
        return {check["feature"]: check for check in checks["checks"]}

    def expect_denied(self, *features: str) -> None:
        """That the fallback was taken, and that weft uses nothing which the simulator lacks."""
        denied = set((self.scratch / "denied").read_text().splitlines())
        self.assertLessEqual(set(features), denied)
        self.assertEqual([feature for feature in denied if feature.startswith("unknown")], [])

    def expect_refusal(self, words: list[Word], release_needed: str) -> None:
        message = self.call(*words, status=125).stderr
        self.assertRegex(message, rf"\Aweft: [^;\n]+; .*Linux {release_needed} or later.*\n\Z")
        self.assertEqual(list(self.scratch.glob("weft.data*")), [])

    def start_ready(self, *words: Word) -> "subprocess.Popen[str]":
        process = self.start(*words)
        assert process.stdout
        await_text(process.stdout.fileno(), f"ready {process.pid}\n")
        return process


class Table(OldKernelTest):
    def setUp(self) -> None:
        super().setUp()
        self.require_feature("sampling")
        self.require_feature("call tracing")
        first_section = (SOURCE / "docs/systems.md").read_text().split("\n## ")[0]
        lines = re.findall(r"^\| (.*) \|$", first_section, re.MULTILINE)
        heading, *rows = ([cell.strip() for cell in line.split("|")] for line in lines)
        self.rows = {row[0]: dict(zip(heading, row, strict=True)) for row in rows}
        if platform.machine() != "x86_64":
            self.rows = {name: row for name, row in self.rows.items()
                         if "x86-64" not in row["uses"]}
        self.here = self.doctor()

    def test_it_has_the_features_that_doctor_has(self) -> None:
        self.assertEqual(sorted(self.rows), sorted(self.here))

    def test_each_feature_comes_with_its_release(self) -> None:
        releases = {row["Linux"] for row in self.rows.values()}
        releases |= {release_before(release) for release in releases - {"4.4"}}
        doctors = {release: self.doctor_on(release) for release in releases}
        for feature, row in self.rows.items():
            if not self.here[feature]["works"]:
                continue
            with self.subTest(feature):
                self.assertTrue(doctors[row["Linux"]][feature]["works"])
                if row["Linux"] != "4.4":
                    earlier = doctors[release_before(row["Linux"])]
                    # Without call tracing, doctor leaves out the checks that follow from it.
                    check = earlier.get(feature, earlier["call tracing"])
                    self.assertFalse(check["works"])
                    self.assertIn(f"Linux {row['Linux']} or later", check["remedy"])

    def test_each_feature_takes_its_privilege(self) -> None:
        if os.geteuid() != 0:
            self.skipTest("needs root")
        paranoia, yama = sysctl("perf_event_paranoid"), sysctl("yama/ptrace_scope")
        is_granted = {"none": True, "root": False,
                      "≤ 1, and `kptr_restrict` 0": paranoia <= 1 and sysctl("kptr_restrict") == 0}
        is_granted |= {f"≤ {level}": paranoia <= level for level in (0, 1, 2)}
        is_granted |= {f"none; root under Yama {level}": yama < level for level in (1, 2)}
        self.uid = ORDINARY_UID
        theirs = self.doctor()
        for feature, row in self.rows.items():
            if row["privilege"] != "a limit":
                with self.subTest(feature):
                    self.assertEqual(feature in theirs and theirs[feature]["works"],
                                     is_granted[row["privilege"]] and self.here[feature]["works"])


class Sampling(OldKernelTest):
    def setUp(self) -> None:
        super().setUp()
        self.require_feature("sampling")
        self.record = [*self.linux("4.4"), "weft", "record", "-e", "cpu-clock"]

    def expect_whole_stacks(self, path: str) -> None:
        folded = self.call("weft", "export", "--format", "folded").stdout.splitlines()
        stacks = [stack for stack in folded if path.split(";")[-1] in stack]
        self.assertGreater(sum(int(stack.split()[-1]) for stack in stacks), 20)
        for stack in stacks:
            self.assertRegex(stack, f";_start;.*;{path}")

    def test_a_command_and_its_child(self) -> None:
        self.call(*self.record, "--", "sh", "-c", f"{self.workload('shares')} 0.15; true")
        self.expect_whole_stacks("main;big_top;big_mid;big_leaf")
        self.expect_denied("build_id", "PERF_FORMAT_LOST", "perf_event_max_stack")

    def test_a_running_process(self) -> None:
        target = self.start_ready(self.workload("controlled"))
        recorder = self.start(*self.record, "-p", target.pid)
        self.call(*self.linux("4.4"), "weft", "ctl", recorder.pid, "status")
        self.tell(target, "one burn a 100", "one done")
        self.stop(recorder)
        self.expect_whole_stacks("burn_a")

    def test_every_reader(self) -> None:
        for _ in range(2):
            self.call(*self.record, "--", self.workload("shares"), "0.05")
        for reader in ("report", "script", "annotate big_leaf", "diff", "export --format folded"):
            self.assertIn("big_leaf", self.call(*self.linux("4.4"), "weft", *reader.split()).stdout)
        for writer, path in (("view", "page.html"), ("symbolize", "copy.data")):
            self.call(*self.linux("4.4"), "weft", writer, "-o", path)
            self.assertGreater((self.scratch / path).stat().st_size, 0)

    def test_waits_say_that_preemptions_are_among_them(self) -> None:
        self.call(*self.record, "--off-cpu", "--", self.workload("blocked"))
        self.assertGreater(self.functions("off_cpu_ns")["wait_in_sleep"], 150e6)
        self.assertIn("Linux 4.17", self.gaps()["unknown_wakers"]["remedy"])

    def test_a_preempted_thread_loses_no_time(self) -> None:
        self.call(*self.record, "--off-cpu", "--", self.workload("waits"), "crowd")
        threads = [thread for thread in self.weft_json("report")["wall_clock"]["threads"]
                   if thread["tid"] != thread["pid"]]
        blocked, runnable = (sum(thread[key] for thread in threads)
                             for key in ("blocked_ns", "runnable_ns"))
        self.assertGreater(blocked + runnable, 250e6)  # 50 + 100 + 150 ms at the least
        self.assertGreater(blocked, 100e6)  # though none of them ever blocks
        self.assertGreater(self.gaps()["unknown_wakers"]["count"], 4)

    def test_tracing_is_refused_before_the_program_runs(self) -> None:
        for release in ("4.4", "4.13"):
            for option in ("--calls", "--markers", "--probe=main"):
                self.expect_refusal(
                    [*self.linux(release), "weft", "record", option, "touch", "ran"], "4.14")
        self.assertFalse((self.scratch / "ran").exists())

    def test_attaching_to_trace_is_refused_and_leaves_nothing(self) -> None:
        target = self.start_ready(self.workload("obedient"))
        maps = Path(f"/proc/{target.pid}/maps")
        before = maps.read_text()
        self.expect_refusal([*self.record, "--calls", "-p", target.pid], "4.14")
        self.assertEqual(maps.read_text().count("\n"), before.count("\n"))
        self.finish(target, status=4)


class SamplingAsUser(Sampling):
    is_ordinary_user = True


class Tracing(OldKernelTest):
    def setUp(self) -> None:
        super().setUp()
        self.require_feature("call tracing")
        self.record = [*self.linux("4.14"), "weft", "record"]

    def test_processes(self) -> None:
        self.call(*self.record, "--calls", "--clock", "monotonic", "--", self.workload("forkexec"))
        calls = self.functions("calls")
        self.assertEqual(
            [calls[f"in_{name}"] for name in ("parent", "forked", "vforked", "spawned", "execed")],
            [1000, 200, 300, 400, 500])
        self.expect_denied("timens_offsets")

    def test_a_running_process_and_its_new_threads(self) -> None:
        self.require_feature("tracing with --pid")
        target = self.start_ready(*self.linux("4.14"), self.workload("obedient"))
        recorder = self.start(*self.record, "--calls", "-p", target.pid)
        self.await_recording(recorder)
        self.tell(target, "work 100\nthreads 3", "done 2")
        self.stop(recorder)
        self.finish(target, status=4, typed="work 7\n")
        self.assertEqual(self.functions("calls")["obedient_step"], 100 + 3 * 4096)
        self.expect_denied("PROCMAP_QUERY", *["FSGSBASE"] * (platform.machine() == "x86_64"))

    def test_a_thread_that_is_stopped_outside_the_kernel(self) -> None:
        self.require_feature("tracing with --pid")
        target = self.start_ready(self.workload("parked"))
        self.tell(target, "spin", "done 1")
        self.call(*self.linux("5.12"), "weft", "record", "--calls", "--lossy", "--duration", "50ms",
                  "-p", target.pid)
        self.assertNotIn("fault", self.finish(target).stdout)
        self.expect_denied("PTRACE_GET_RSEQ_CONFIGURATION")

    def test_a_thread_that_is_stopped_in_a_restartable_sequence(self) -> None:
        self.require_feature("tracing with --pid")
        if subprocess.run([self.workload("unusual_tasks"), "rseq"], input=b"", check=False,
                          capture_output=True).returncode == 77:
            self.skipTest("needs rseq")
        target = self.start_ready(self.workload("unusual_tasks"), "rseq")
        for _ in range(4):
            self.call(*self.linux("5.12"), "weft", "record", "--calls=unusual_step",
                      "--duration", "1ms", "-p", target.pid)
        self.assertEqual(self.finish(target).stdout, "sound\n")
        self.expect_denied("PTRACE_GET_RSEQ_CONFIGURATION")

    def test_filters_that_cannot_be_counted_are_refused(self) -> None:
        self.require_feature("tracing with --pid")
        sandbox = self.linux("5.0")  # for its filter
        target = self.start_ready(*sandbox, self.workload("obedient"))
        attach: list[Word] = ["weft", "record", "--calls", "--duration", "1ms", "-p", target.pid]
        self.expect_refusal([*sandbox, *self.linux("5.8"), *attach], "5.9")
        self.call(*sandbox, *self.linux("5.9"), *attach)
        self.finish(target, status=4)

    def test_traps(self) -> None:
        self.require_feature("sampling")
        if platform.machine() != "x86_64":
            self.skipTest("needs a function with no room for a jump")
        tight = self.workload("probed_tight")
        self.call(*self.record, "--pending", "--probe", "tight_1 n=%rdi", "--",
                  "sh", "-c", f"exec {tight}")
        events = map(json.loads, self.call("weft", "script", "--json").stdout.splitlines())
        self.assertEqual([event["fields"]["n"] for event in events if event["type"] == "probe"],
                         [10, 20, 30])
        self.assertIn("trap_probes", self.gaps())
        self.expect_denied("remove_on_exec", "inherited read")


class TracingAsUser(Tracing):
    is_ordinary_user = True


class Privileged(OldKernelTest):
    def test_a_cgroup_of_version_2_is_refused(self) -> None:
        self.require_feature("cgroups and all CPUs")
        mounts = re.findall(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.MULTILINE)
        if not mounts or not os.access(mounts[0], os.W_OK):
            self.skipTest("needs to make a cgroup of version 2")
        cgroup = Path(mounts[0]) / f"weft-test-{os.getpid()}"
        cgroup.mkdir()
        self.addCleanup(cgroup.rmdir)
        self.expect_refusal([*self.linux("4.10"), "weft", "record", "--cgroup", cgroup,
                             "--duration", "50ms"], "4.11")

    def test_a_remedy_names_a_capability_that_the_kernel_has(self) -> None:
        if os.geteuid() != 0 or sysctl("perf_event_paranoid") != 2:
            self.skipTest("needs root, and kernel.perf_event_paranoid=2")
        for release, capability in (("5.7", "CAP_SYS_ADMIN"), ("5.8", "CAP_PERFMON")):
            report = self.call("setpriv", "--bounding-set=-all", *self.linux(release),
                               "weft", "doctor").stdout
            self.assertRegex(report, f"kernel frames .*\n.*give weft {capability}")

    def test_kernel_probes(self) -> None:
        self.require_feature("kernel probes")
        self.call(*self.linux("4.4"), "weft", "record",
                  "--probe", "vfs_read@kernel count=$arg3 text=$arg1:string if $arg3 == 777",
                  "--probe", "vfs_read%return@kernel $retval if $retval == 777", "--",
                  "dd", "if=/dev/zero", "of=/dev/null", "bs=777", "count=5")
        self.assertEqual([probe["count"] for probe in self.weft_json("report")["probes"]], [5, 5])
        self.expect_denied("$comm")

    def test_a_trigger_for_branches_in_a_command_is_refused(self) -> None:
        self.require_feature("sampling")
        if platform.machine() != "x86_64":
            self.skipTest("needs x86-64")
        shutil.copy(BUILD / "tests/weft_simulated_pt", self.bin / "weft")
        for cpu in range(os.sysconf("SC_NPROCESSORS_CONF")):
            (self.scratch / str(cpu)).write_bytes(bytes(4096 + 65536))
        self.environment["SIMULATED_PT_RINGS"] = str(self.scratch)
        self.expect_refusal([*self.linux("4.6"), "weft", "record", "--branches", "--window", "10ms",
                             "--trigger", "call:big_leaf", "--", self.workload("shares")], "4.7")


if __name__ == "__main__":
    main()
