"""What cmake --install and the Debian package hold, each put in a directory of the test's own."""

import os
import pty
import re
import shutil
from pathlib import Path

from harness import BUILD, SOURCE, WeftTest, await_text, main


class InstalledTest(WeftTest):
    def setUp(self) -> None:
        super().setUp()
        (self.bin / "weft").unlink()
        self.call("cmake", "--install", BUILD, "--prefix", self.scratch / "first")
        self.prefix = (self.scratch / "first").rename(self.scratch / "moved")
        self.environment["PATH"] = f"{self.prefix}/bin:{self.environment['PATH']}"

    def commands(self) -> list[str]:
        commands = re.findall(r"^  (\w+)", self.call("weft", "--help").stdout, re.MULTILINE)
        self.assertIn("doctor", commands)
        return commands

    def long_options(self, command: str) -> list[str]:
        usages = re.findall(r"^  (-\S+(?: -\S+)*)", self.call("weft", command, "--help").stdout,
                            re.MULTILINE)
        return re.findall(r"--[\w-]+", " ".join(usages))


class Header(InstalledTest):
    def expect_markers(self, program: str) -> None:
        markers = self.weft_json("list", "markers", "-x", program)["markers"]
        self.assertIn("shop:order_placed", [marker["name"] for marker in markers])

    def configure(self, version: str, status: int = 0) -> None:
        (self.scratch / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.10)
            project(shop C)
            find_package(weft {version} REQUIRED)
            add_executable(shop {self.prefix}/share/doc/weft/examples/shop.c)
            target_link_libraries(shop PRIVATE weft::mark)""")
        self.call("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}", status=status)

    def test_find_package(self) -> None:
        self.configure("0.1")
        self.assertIn(f"{self.prefix}/include", self.call("cmake", "--build", "out", "-v").stdout)
        self.expect_markers("out/shop")
        self.configure("99", status=1)

    def test_pkg_config(self) -> None:
        self.environment["PKG_CONFIG_LIBDIR"] = f"{self.prefix}/share/pkgconfig"
        self.assertEqual("weft " + self.call("pkg-config", "--modversion", "weft").stdout,
                         self.call("weft", "--version").stdout)
        flags = self.call("pkg-config", "--cflags", "--libs", "weft").stdout.split()
        self.assertEqual([Path(flag[2:]).resolve() for flag in flags], [self.prefix / "include"])
        self.call("cc", *flags, SOURCE / "examples/shop.c", "-o", "shop")
        self.expect_markers("shop")


class Pages(InstalledTest):
    def render(self, page: str) -> str:
        shown = self.call("man", "--warnings=w", "-M", self.prefix / "share/man", page)
        self.assertEqual(shown.stderr, "")
        return shown.stdout

    def test_man_shows_all_that_help_does(self) -> None:
        self.require("man", "groff")
        overview = self.render("weft")
        for command in self.commands():
            with self.subTest(command):
                self.assertIn(f"weft-{command}(1)", overview)
                page = set(re.findall(r"[\w-]+", self.render(f"weft-{command}")))
                words = set(re.findall(r"[\w-]+", self.call("weft", command, "--help").stdout))
                self.assertEqual(words - page - {"Usage", "Options"}, set())
                self.assertIn("EXAMPLES", page)

    def test_links_of_the_manual_lead_somewhere(self) -> None:
        pages = list((self.prefix / "share/doc/weft").rglob("*.md"))
        self.assertEqual(len(pages), 1 + len(list(SOURCE.glob("docs/*.md"))))
        for page in pages:
            for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", heading).replace(" ", "-")
                                               for heading in headings])


class Completion(InstalledTest):
    """Types each line and a tab into a real shell, in which weft only prints its arguments."""

    def cases(self) -> dict[str, str]:
        (self.scratch / "unique.data").touch()
        (self.scratch / "debug").mkdir()
        (self.scratch / "debug.txt").touch()
        cases = {
            "rec": "record",
            "help sym": "help symbolize",
            "report -i uniq": "report -i unique.data",
            "report --input=uniq": "report --input=unique.data",
            "report --no-pager uniq": "report --no-pager unique.data",
            "report --limit uniq": "report --limit uniq",
            "report --by mod": "report --by module",
            "top -s tot": "top -s total",
            "export --format=pp": "export --format=pprof",
            "record --clock mono": "record --clock monotonic",
            "record --debug-dir deb": "record --debug-dir debug",
            "list mar": "list markers",
            "list -x unique.data fun": "list -x unique.data functions",
            "ctl 1 sna": "ctl 1 snapshot",
            "record -- sha256s": "record -- sha256sum",
            "record --calls sha256s": "record --calls sha256sum",
            "record --markers=a:b -o x -- weft doc": "record --markers=a:b -o x -- weft doctor",
            "record -F 99 weft info --js": "record -F 99 weft info --json",
        }
        for command in self.commands():
            names = self.long_options(command)
            cases |= {f"{command} {name[:-1]}": f"{command} {name}" for name in names
                      if sum(other.startswith(name[:-1]) for other in names) == 1}
        return cases

    def check(self, shell: list[str], setup: str) -> None:
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.environment["TERM"] = "dumb"
        self.start(*shell, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.write(ours, f"{setup}\nweft() {{ printf '%s%s %s\\n' 'wor' 'ds:' \"$*\"; }}\n"
                       "PS1=$(printf 'pro%s' 'mpt> ')\n".encode())
        for typed, expected in self.cases().items():
            await_text(ours, "prompt> ")
            os.write(ours, f"weft {typed}\t\n".encode())
            await_text(ours, "words: ")
            with self.subTest(typed):
                self.assertEqual(await_text(ours, "\n").strip().rstrip("=/"), expected)

    def test_bash(self) -> None:
        library = Path("/usr/share/bash-completion/bash_completion")
        if not library.exists():
            self.skipTest("needs bash-completion")
        self.check(["bash", "--norc", "-i"], f"XDG_DATA_DIRS={self.prefix}/share; . {library}")

    def test_zsh(self) -> None:
        self.require("zsh")
        self.check(["zsh", "-fi"], f"fpath+=({self.prefix}/share/zsh/site-functions); "
                                   "autoload compinit; compinit -u -D")


class DebianPackage(WeftTest):
    def test_it_records_and_names_what_it_needs(self) -> None:
        self.require("dpkg-shlibdeps", "file")
        self.call("cpack", "--config", BUILD / "CPackConfig.cmake", umask=0o077)
        package, = self.scratch.glob("weft_*.deb")
        for entry in self.call("dpkg-deb", "--contents", package).stdout.splitlines():
            self.assertRegex(entry, r"^(.rwxr-xr-x|-rw-r--r--) root/root .* \./usr/")
        self.call("dpkg-deb", "--extract", package, "root")
        usr = self.scratch / "root/usr"
        for path in ("include/weft/mark.h", "share/cmake/weft/weft-config.cmake",
                     "share/pkgconfig/weft.pc", "share/man/man1/weft-record.1.gz",
                     "share/bash-completion/completions/weft", "share/zsh/vendor-completions/_weft",
                     "share/doc/weft/copyright", "share/doc/weft/docs/profiling.md"):
            self.assertTrue((usr / path).is_file(), path)

        needed = re.findall(r"NEEDED +(\S+)", self.call("objdump", "-p", usr / "bin/weft").stdout)
        self.assertIn("libdw.so.1", needed)
        depends = self.call("dpkg-deb", "--field", package, "Depends").stdout
        architecture = self.call("dpkg-deb", "--field", package, "Architecture").stdout.strip()
        files = self.call("dpkg-query", "--listfiles", *(
            f"{clause.split()[0]}:{architecture}" for clause in depends.split(","))).stdout
        self.assertEqual(set(needed) - {Path(path).name for path in files.split()}, set())
        self.assertIn("libdebuginfod1",
                      self.call("dpkg-deb", "--field", package, "Recommends").stdout)

        shutil.copy(usr / "bin/weft", self.bin)
        self.require_feature("sampling")
        self.require_feature("call tracing")
        self.call("weft", "record", "--sample", "--calls", "--", self.workload("shares"), "0.1")
        self.assertEqual(self.functions("calls")["big_leaf"], 10)
        self.assertGreater(self.functions("total_samples")["big_leaf"], 0)


if __name__ == "__main__":
    main()
