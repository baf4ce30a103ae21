"""The files in toolchains/ configure, and refuse a build that the board could not start."""

from support import ROOT, SYSROOT, Case, cross_tool


class Toolchains(Case):
    def setUp(self) -> None:
        super().setUp()
        self.require_programs(cross_tool("g++"))

    def configure(self, board: str, *flags: str, status: int = 0) -> str:
        file = ROOT / "toolchains" / f"{board}.cmake"
        command = ["cmake", "-G", "Ninja", "-S", str(ROOT), "-B", board, f"--toolchain={file}"]
        return " ".join(self.call([*command, *flags], status).stderr.split())

    def test_each_file_configures_for_its_own_processor(self) -> None:
        expected = {
            "portable": "armv8-a",
            "tx2-jetpack4": "armv8-a+crc",
            "xavier-jetpack5": "armv8.2-a",
            "orin-jetpack5": "armv8.2-a",
            "orin-jetpack6": "armv8.2-a",
        }
        self.assertEqual({file.stem for file in (ROOT / "toolchains").iterdir()}, set(expected))
        for board, architecture in expected.items():
            self.configure(board)
            commands = (self.folder / board / "compile_commands.json").read_text()
            self.assertIn(f"-march={architecture} ", commands)
            self.assertNotRegex(commands, r"(-I|-isystem )/usr/include/? ")

    def test_a_compiler_and_sysroot_can_be_named(self) -> None:
        (self.folder / "board").symlink_to(SYSROOT)
        compiler, sysroot = cross_tool("c++"), self.folder / "board"
        self.configure("portable", f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_SYSROOT={sysroot}")
        commands = (self.folder / "portable/compile_commands.json").read_text()
        self.assertIn(f"{compiler} --sysroot={sysroot}", commands)

    def test_the_distributions_cross_compiler_is_too_new_for_a_tx2(self) -> None:
        self.require_programs("aarch64-linux-gnu-g++")
        error = self.configure(
            "tx2-jetpack4", "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++", status=1
        )
        self.assertRegex(error, r"glibc 2\.\d+, so the result would not start on a TX2 .* 2\.27")
        self.assertIn("CMAKE_SYSROOT", error)

    def test_instructions_that_the_board_lacks_are_refused(self) -> None:
        for board, flag in [
            ("tx2-jetpack4", "-DCMAKE_CXX_FLAGS=-mcpu=cortex-a76"),
            ("orin-jetpack6", "-DCMAKE_CXX_FLAGS=-march=armv9-a"),
        ]:
            self.assertIn("instructions that are illegal", self.configure(board, flag, status=1))

    def test_a_shared_cpp_library_is_refused(self) -> None:
        error = self.configure("portable", "-DCMAKE_EXE_LINKER_FLAGS=-s", status=1)
        self.assertIn("Add -static-libstdc++", error)
