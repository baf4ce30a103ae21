"""What scripts/cross makes: fit for the oldest board, and working wherever it is unpacked."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from support import BUILD, DEPS, ROOT, SYSROOT, Case, Command, calls, cross_tool

ARM64_RIG = ROOT / "build-arm64/rig"
DEBIAN_ARM64 = Path("/usr/aarch64-linux-gnu/lib")
BINARIES = ["bin/jetprof", "bin/jetprof-recv", "lib/jetprof/libjetprof-agent.so"]
LIGHT = "lib/jetprof/libjetprof-light.so"
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
GLIBC |= {"ld-linux-aarch64.so.1"}

# What GCC can emit for ARMv8.1 and later, apart from the hints that older cores ignore. And
# from cntd: libgcc's unwinder has it, and reaches it only for a frame that SVE code made.
NEWER_INSTRUCTION = re.compile(
    r"(cas|swp|(ld|st)(add|clr|eor|set|[su]m(ax|in))|ldapu?r|stlur|ldlar|stllr|sqrdml[as]h|[su]dot"
    r"|fjcvtzs|fcmla|fcadd|frint(32|64)|eor3|bcax|reta[ab]|bl?raa|cpy[fpme]|set[pme]\t|cnt[bhw]\t)"
    r"|.*\b(z\d+\.|p\d+/)"
)
# aarch64's calls from number 291 on. Linux 4.9 ends at 290.
NEWER_CALL = re.compile(
    r"\b(statx|io_pgetevents|rseq|pidfd_\w+|io_uring_\w+|clone3|close_range|openat2|faccessat2"
    r"|process_madvise|epoll_pwait2|futex_waitv|Unknown syscall \d+)\b"
)


class Packages(Case):
    def unpack(self) -> Path:
        self.call(["tar", "-xf", self.package("jetprof-*-aarch64.tar.gz")])
        return next(self.folder.glob("jetprof-*")).rename(self.folder / "some where")

    def test_the_binaries_need_only_an_old_glibc(self) -> None:
        tree = self.unpack()
        for name in [*BINARIES, LIGHT]:
            facts = self.call([cross_tool("readelf"), "-WdVlS", tree / name]).stdout
            self.assertLessEqual(set(re.findall(r"\(NEEDED\).*\[(.*)\]", facts)), GLIBC, name)
            versions = map(int, re.findall(r"GLIBC_2\.(\d+)", facts))
            self.assertLessEqual(max(versions, default=0), 27, name)
            self.assertNotRegex(facts, r"RPATH|RUNPATH|\.symtab|\.debug_", name)
            self.assertEqual(set(re.findall(r"LOAD .* (0x\w+)\n", facts)), {"0x10000"}, name)

    def test_newer_instructions_are_behind_a_run_time_check(self) -> None:
        tree = self.unpack()
        guarded = 0
        for name in [*BINARIES, LIGHT]:
            text = self.call(
                [cross_tool("objdump"), "-d", "--no-show-raw-insn", tree / name]
            ).stdout
            code = re.findall(r"^ +\w+:\t(.*)", text, re.MULTILINE)
            for at in (at for at, line in enumerate(code) if NEWER_INSTRUCTION.match(line)):
                # libgcc's atomics test a flag that the kernel's HWCAP sets.
                before = " ".join(code[at - 2 : at])
                self.assertRegex(before, r"^ldrb\tw1[67].* cbz\tw1[67]", f"{name}: {code[at]}")
                guarded += 1
        self.assertGreater(guarded, 0, "the search finds not even libgcc's atomics")

    def test_the_agent_exports_only_its_hooks(self) -> None:
        command: Command = [cross_tool("nm"), "-Dj", "--defined-only", self.unpack() / BINARIES[2]]
        names = self.call(command).stdout.split()
        hooks = [f"InitializeInjection{end}" for end in ("", "Nvtx2", "NvtxExtension")]
        self.assertEqual(names, [*hooks, "jetprof_wrap_driver_call"])

    def test_the_preloaded_library_needs_nothing_of_glibc(self) -> None:
        library = self.unpack() / LIGHT
        facts = self.call([cross_tool("readelf"), "-WdV", library]).stdout
        self.assertNotRegex(facts, "NEEDED|GLIBC|INIT")
        imports = self.call([cross_tool("nm"), "-Dju", library]).stdout.split()
        self.assertEqual(imports, ["__errno_location", "dl_iterate_phdr", "getauxval"])

    def test_the_light_level_works_with_cuda_10_and_a_tx2s_glibc(self) -> None:
        tree, lib = self.unpack().rename(self.folder / "tree"), self.folder / "root/lib"
        self.require_programs("qemu-aarch64", ARM64_RIG / "driver-calls")
        lib.mkdir(parents=True)
        (lib.parent / "lib64").symlink_to("lib")
        libgcc = next(SYSROOT.parents[1].rglob("libgcc_s.so.1"))
        rig = [ARM64_RIG / name for name in ("driver-calls", "cuda-10.2/libcuda.so.1")]
        for file in [*(SYSROOT / "lib64" / name for name in GLIBC), libgcc, *rig]:
            shutil.copy(file, lib)
        qemu: Command = ["qemu-aarch64", "-L", lib.parent, "-cpu", "cortex-a57", "-r", "4.9.140"]
        run: Command = [
            tree / "bin/jetprof",
            "run",
            "--collect=light",
            "--frame=frame",
            "-o",
            "out",
        ]
        steps = [
            "stream",
            "repeat:20",
            "push:frame",
            "a:9:1000",
            "copies",
            "sync",
            "pop",
            "end",
            "reload",
            "b:3:1",
            "sync",
        ]
        for way in ("dlsym", "linked"):
            self.call(
                [*qemu, *run, "--", *qemu, lib / "driver-calls", way, *steps],
                env={"QEMU_SET_ENV": f"LD_LIBRARY_PATH={lib}"},
            )
            shown = self.call([BUILD / "bin/jetprof", "report", "--format=json", "out"]).stdout
            report = json.loads(shown)
            self.assertLessEqual({("a", 180), ("b", 3)}, set(calls(report["gpu"]).items()))
            self.assertAlmostEqual(report["gpu"][0]["p50_ns"], 1_000_000, delta=300_000)
            self.assertEqual(report["ranges"][0]["gpu_calls"], 20 * 14)

    def test_the_tarball_is_small_and_names_no_build_folder(self) -> None:
        self.assertLessEqual(self.package("jetprof-*-aarch64.tar.gz").stat().st_size, 4_000_000)
        tree = self.unpack()
        folders = "|".join(re.escape(f"{path}/") for path in (ROOT, DEPS))
        pattern = re.compile(f"{folders}|/usr/include/|feedstock|build-arm64/".encode())
        for name in [*BINARIES, LIGHT]:
            self.assertEqual(pattern.findall((tree / name).read_bytes()), [], name)

    def test_the_debs_suit_an_old_dpkg_and_lintian(self) -> None:
        self.require_programs("lintian")
        host = self.call(["dpkg", "--print-architecture"]).stdout.strip()
        for architecture in ("arm64", host):
            deb = self.package(f"*_{architecture}.deb")
            members = self.call(["ar", "t", deb]).stdout.split()
            self.assertEqual(members, ["debian-binary", "control.tar.xz", "data.tar.xz"])
            self.call(["lintian", "--fail-on", "error", deb])

    def test_the_manual_comes_with_what_it_links_to(self) -> None:
        manual = self.unpack() / "share/doc/jetprof"
        for page in [manual / "README.md", *manual.glob("docs/*.md")]:
            for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name} links to {link}")

    def test_every_command_has_a_man_page_with_its_flags(self) -> None:
        self.require_programs("man")
        pages = self.unpack() / "share/man/man1"
        overview = self.call([BUILD / "bin/jetprof", "--help"]).stdout
        commands = {
            f"jetprof-{c}": f"jetprof {c}" for c in re.findall(r"  jetprof (\w+)", overview)
        }
        self.assertIn("jetprof-run", commands)
        commands |= {"jetprof": "jetprof -s", "jetprof-recv": "jetprof-recv"}
        for name, command in commands.items():
            program, *words = command.split()
            usage = self.call([BUILD / "bin" / program, *words, "--help"]).stdout
            page = self.call(
                ["man", "--warnings", "-l", pages / f"{name}.1"], env={"MANWIDTH": "999"}
            )
            self.assertEqual(page.stderr, "")
            for flag in re.findall(r"--[a-z-]+", usage):
                self.assertIn(flag, page.stdout, name)

    def test_bash_completes_commands_flags_and_values(self) -> None:
        file = self.unpack() / "share/bash-completion/completions/jetprof-recv"
        script = (
            'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _jetprof; echo ${COMPREPLY[@]}'
        )
        for line, expected in {
            "jetprof rep": "report",
            "jetprof run --sud": "--sudo",
            "jetprof export --format p": "perfetto",
            "jetprof run --collect ra": "ranges",
            "jetprof ctl sn": "snapshot",
            "jetprof --print-gpu-t": "--print-gpu-trace",
            "jetprof-recv --lis": "--listen",
            "jetprof run -o ": "",
            "jetprof run -- ./app --sud": "",
        }.items():
            offered = self.call(["bash", "-c", script, file, *line.split(" ")]).stdout
            self.assertEqual(offered.strip(), expected, line)

    def stream(self, board: str, glibc: Path, *qemu_flags: str) -> Any:
        """Profiles the aarch64 example under QEMU; the real libcupti walks the buffers."""
        tree, lib, real = self.unpack(), self.folder / "root/lib", DEPS / "cupti/11.8-arm64"
        self.require_programs("qemu-aarch64", ARM64_RIG / "example-frames")
        self.require(real.exists() and DEBIAN_ARM64.exists(), "the arm64 libcupti or glibc")
        self.call([BUILD / "rig/rig-board", "make", board, "board"])
        address = self.start_receiver(BUILD / "bin/jetprof-recv")

        lib.mkdir(parents=True)
        (lib.parent / "lib64").symlink_to("lib")
        libgcc = next(SYSROOT.parents[1].rglob("libgcc_s.so.1"))
        rig = [ARM64_RIG / name for name in ("example-frames", "libcuda.so.1", "libcupti.so")]
        for file in [*(glibc / name for name in GLIBC), libgcc, *rig]:
            shutil.copy(file, lib)
        shutil.copy(real / "libcupti.so", lib / "real-cupti.so")
        # With large pages, QEMU 7 maps the last page of a file only as far as the file goes.
        for file in [*lib.iterdir(), *(tree / name for name in BINARIES)]:
            os.truncate(file, file.stat().st_size + 65536)

        def qemu(log: str) -> list[str]:
            return ["qemu-aarch64", "-L", str(lib.parent), *qemu_flags, "-strace", "-D", log]

        run: Command = [*qemu("jetprof.calls"), tree / "bin/jetprof", "run", "--send", address]
        flags: Command = ["--spool", "spool", "--sysroot", "board", "--cupti", lib / "libcupti.so"]
        self.call(
            [*run, *flags, "--", *qemu("program.calls"), lib / "example-frames"],
            env={"RIG_REAL_CUPTI": lib / "real-cupti.so", "QEMU_SET_ENV": f"LD_LIBRARY_PATH={lib}"},
        )
        report = self.eventually(self.complete_report)
        self.assertEqual(calls(report["ranges"]), {"frame": 110, "clear": 110})
        rows = [(row["name"], row["calls"], row["total_ns"]) for row in report["gpu"]]
        self.assertEqual(rows, [("[CUDA memset]", 110, 110 * 250_000)])
        self.assertGreater(report["sensors"]["power.total"]["mean"], 0)
        return report

    def test_a_tx2_streams_to_the_host_with_the_calls_of_linux_4_9(self) -> None:
        report = self.stream("tx2-r32", SYSROOT / "lib64", "-cpu", "cortex-a57", "-r", "4.9.140")
        self.assertIn("TX2", report["device"]["board"])
        for log, expected in [("jetprof", "connect("), ("program", "memfd_create(")]:
            system_calls = (self.folder / f"{log}.calls").read_text(errors="replace")
            self.assertIn(expected, system_calls)
            self.assertEqual(NEWER_CALL.findall(system_calls), [])

    def test_an_orin_streams_to_the_host_with_64k_pages(self) -> None:
        report = self.stream("agx-orin-r36", DEBIAN_ARM64, "-cpu", "cortex-a76", "-p", "65536")
        self.assertIn("Orin", report["device"]["board"])
