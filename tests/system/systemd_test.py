"""The manual's unit, started and stopped by a real systemd. It runs in scripts/test-guest."""

import os
import re
import subprocess
import time
from pathlib import Path

from harness import PATIENCE_S, SOURCE, WeftTest, main

SYSTEMD = Path("/lib/systemd/systemd")
BARE_UNIT = "[Unit]\nDefaultDependencies=no\n"


class Service(WeftTest):
    def setUp(self) -> None:
        if "WEFT_TEST_GUEST" not in os.environ or not SYSTEMD.exists():
            self.skipTest("needs systemd, and a machine to itself; run scripts/test-guest")
        super().setUp()
        self.set_sysctl("yama/ptrace_scope", 1)

    def set_sysctl(self, name: str, value: int) -> None:
        path = Path("/proc/sys/kernel") / name
        self.addCleanup(path.write_text, path.read_text())
        path.write_text(str(value))

    def unit_of_the_manual(self) -> str:
        unit, = re.findall("```ini\n(.*?)```", (SOURCE / "docs/tracing.md").read_text(), re.DOTALL)
        return (unit.replace("/usr/local/bin", str(self.bin))
                .replace("/usr/bin/shop", str(self.workload("notifying"))))

    def boot(self, unit: str) -> None:
        """As the first process of namespaces and a cgroup of its own, and with no other unit."""
        for folder in ("units", "state"):
            (self.scratch / folder).mkdir()
        (self.scratch / "units/default.target").write_text(BARE_UNIT)
        (self.scratch / "units/shop.service").write_text(
            f"{BARE_UNIT}{unit}StandardOutput=append:{self.scratch}/log\nTimeoutSec={PATIENCE_S}\n")
        cgroup = Path("/sys/fs/cgroup") / self.scratch.name
        cgroup.mkdir()
        self.namespaces = self.start("sh", "-ec", f"""
            echo $$ >{cgroup}/cgroup.procs
            exec unshare --fork --kill-child --pid --mount-proc --cgroup sh -ec '
              mount -t tmpfs tmpfs /run
              mount --bind state /var/lib
              umount /sys/fs/cgroup
              mount -t cgroup2 cgroup2 /sys/fs/cgroup
              export container=test SYSTEMD_UNIT_PATH=$PWD/units SYSTEMD_GENERATOR_PATH=/none
              exec {SYSTEMD} --log-target=null'""")
        deadline = time.monotonic() + PATIENCE_S
        while not Path(f"/proc/{self.namespaces.pid}/root/run/systemd/private").exists():
            if self.namespaces.poll() is not None or time.monotonic() > deadline:
                self.namespaces.kill()
                self.fail(f"systemd did not start: {self.namespaces.communicate()}")
            time.sleep(0.1)

    def systemctl(self, *words: str) -> str:
        links = f"/proc/{self.namespaces.pid}/ns"
        done = subprocess.run(["nsenter", f"--mount={links}/mnt", f"--pid={links}/pid_for_children",
                               "systemctl", *words, "shop.service"], capture_output=True, text=True)
        log = self.scratch / "log"
        self.assertEqual(done.returncode, 0, (done.stderr, log.exists() and log.read_text()))
        return done.stdout

    def expect_a_clean_stop(self, unit: str) -> None:
        self.boot(unit)
        self.systemctl("start")
        self.systemctl("stop")
        self.assertEqual(self.systemctl("show", "--value", "--property=Result"), "success\n")
        self.assertIn("terminated 1 times", (self.scratch / "log").read_text())
        (self.scratch / "state/shop/weft.data").rename(self.scratch / "weft.data")
        self.assertTrue(self.weft_json("info")["complete"])
        self.assertEqual(self.functions("calls")["shutdown_step"], 5)

    def test_as_root(self) -> None:
        self.expect_a_clean_stop(self.unit_of_the_manual())

    def test_as_a_user_who_may_not_sample(self) -> None:
        self.set_sysctl("perf_event_paranoid", 3)
        self.expect_a_clean_stop(self.unit_of_the_manual() + "User=nobody\n")

    def test_as_the_parent_of_a_sampled_service(self) -> None:
        self.set_sysctl("perf_event_paranoid", 2)
        unit = self.unit_of_the_manual().replace("--exec", "--sample")
        self.expect_a_clean_stop(unit + "User=nobody\nNotifyAccess=all\n")
        self.assertIn("samples", self.weft_json("info")["counts"])


if __name__ == "__main__":
    main()
