#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "e2e/recordings.h"
#include "os/fd.h"
#include "support/child.h"

namespace jetprof::test {
namespace {

using testing::ContainerEq;
using testing::HasSubstr;

class Import : public testing::TestWithParam<std::string> {};

TEST_P(Import, GivesNvidiasFiguresDirectlyAndThroughACapture) {
  const std::string database = data_path(GetParam());
  REQUIRE_FILE(database);
  const TempDir folder;
  const std::string capture = folder / "out.jprof";
  ASSERT_EQ(jetprof({"import", "--trace", database, "-o", capture}).status, 0);

  const Answers answers(database);
  for (const std::string& file : {database, capture}) {
    const Report report({file});
    answers.expect_gpu_work_in(report);
    answers.expect_nvidias_rows_in(report);
    answers.expect_nvprofs_text_from(file);
    EXPECT_THAT(figures_of(report.api), ContainerEq(answers.api()));
    EXPECT_THAT(figures_of(report.ranges), ContainerEq(answers.ranges()));
  }
}

INSTANTIATE_TEST_SUITE_P(, Import, testing::ValuesIn(kDatabases),
                         [](const auto& test) { return stem_of(test.param); });

TEST(ImportCommand, AttributesTensorRtsWorkByItsLaunch) {
  const std::string database = data_path("nsys/orin_tensorrt_vlm.sqlite");
  REQUIRE_FILE(database);
  const Report report({database});
  EXPECT_EQ(report.ranges.at("TensorRT:ExecutionContext::enqueue").gpu_ns, 438'221'184);
  EXPECT_EQ(report.ranges.at("myelin-exec:myelinGraphExecute ").gpu_ns, 181'227'872);
  EXPECT_EQ(report.gpu.at("[CUDA graph]").figures.total_ns, 2'104'041'376);
}

TEST(ImportCommand, ReadsStandardInputAndPipes) {
  const std::string database = data_path("nvprof/nano_yolo.nvvp");
  REQUIRE_FILE(database);
  const TempDir folder;
  const TempDir scratch;
  for (const char* line :
       {R"(cat "$1" | "$0" import - -o out)", R"("$0" import <(cat "$1") -o out)"}) {
    const Outcome outcome = run({"bash", "-c", line, built_path("bin/jetprof"), database},
                                {.env = {"TMPDIR=" + scratch.path()}, .directory = folder.path()});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    Answers(database).expect_nvidias_rows_in(Report({folder / "out"}));
    EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
    std::filesystem::remove(folder / "out");
  }
}

TEST(ImportCommand, APipeThatIsReadTwiceTakesNoMoreMemoryThanAFile) {
  const TempDir folder;
  std::string log;
  for (int i = 0; i < 10'000; ++i) {
    log +=
        "RAM 1750/7620MB (lfb 112x4MB) CPU [13%@1344,14%@1344,9%@1344,3%@1344] GR3D_FREQ 0% "
        "cpu@42C gpu@41C VDD_IN 5368mW/5368mW\n";
  }
  write_file(folder / "log", log);
  const auto peak_kib_after = [&](const char* line) {
    EXPECT_THAT(run({"sh", "-c", line, built_path("bin/jetprof"), folder / "log"}).out,
                HasSubstr("\"samples\": 600"));
    rusage children{};
    getrusage(RUSAGE_CHILDREN, &children);
    return children.ru_maxrss;
  };
  const auto by_name_kib = peak_kib_after(R"("$0" report --format json --from -10m "$1")");
  // Kept as records, it would take some 20 MB more.
  EXPECT_LT(peak_kib_after(R"(cat "$1" | "$0" report --format json --from -10m -)"),
            by_name_kib * 9 / 8 + 4096);
}

// By `report`, and by `import`, which must also leave an earlier output as it was.
void expect_refused(const std::string& file, const std::string& cause) {
  SCOPED_TRACE(file);
  const TempDir folder;
  write_file(folder / "out", "earlier");
  expect_one_sentence(jetprof({"report", file}), cause);
  expect_one_sentence(jetprof({"import", file, "-o", folder / "out"}), cause);
  EXPECT_EQ(contents(folder / "out"), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(ImportCommand, RefusesAMissingEmptyOrForeignFileInOneSentence) {
  const TempDir folder;
  const auto file = [&](const char* name, std::string_view bytes) {
    write_file(folder / name, bytes);
    return folder / name;
  };
  expect_refused(folder / "absent.nvvp", "absent.nvvp: No such file");
  expect_refused(file("empty", ""), "empty");
  expect_refused("-", "nothing in standard input");
  expect_refused("/dev/zero", "is a device");
  expect_refused(file("notes.txt", "Buy milk.\n"), "not in a format that jetprof reads");
  expect_refused(file("late.txt", std::string(70'000, '\n').append("==1== Profiling result:\n")),
                 "first 64 KiB");
  expect_refused(built_path("rig/libcuda.so.1"), "not in a format that jetprof reads");
  expect_refused(file("a.gz", "\x1f\x8b\x08"), "cut off");
  expect_refused(file("a.zip", "PK\x03\x04"), "unpack it");
  expect_refused(file("renamed", "NVIDIA Tegra Profiler Report 2024@5@4"),
                 "nsys export --type sqlite " + folder / "renamed");
  ASSERT_EQ(run({"sqlite3", folder / "other.db", "CREATE TABLE t (x)"}).status, 0);
  expect_refused(folder / "other.db", "not nvprof's or nsys's");
}

TEST(ImportCommand, RefusesACutOffDatabaseInOneSentence) {
  const TempDir folder;
  for (const char* name : {"nvprof/nano_yolo.nvvp", "nsys/orin_camera_9s.sqlite"}) {
    REQUIRE_FILE(data_path(name));
    const std::string whole = contents(data_path(name));
    for (const size_t size :
         {size_t{9}, size_t{99}, size_t{4096}, whole.size() / 2, whole.size() - 1}) {
      write_file(folder / "cut", whole.substr(0, size));
      expect_refused(folder / "cut", "cut off");
    }
  }
}

TEST(ImportCommand, NeverReplacesItsInputOrWhatIsNotAFile) {
  const std::string database = data_path("nvprof/nano_yolo.nvvp");
  REQUIRE_FILE(database);
  const TempDir folder;
  write_file(folder / "in", contents(database));
  std::filesystem::create_symlink("in", folder / "link");
  ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
  const auto import_to = [&](const char* out) {
    return jetprof({"import", folder / "in", "-o", folder / out});
  };
  expect_one_sentence(import_to("in"), "is the input");
  expect_one_sentence(import_to("link"), "is the input");
  expect_one_sentence(import_to("fifo"), "is not a file");
  expect_one_sentence(import_to("absent/out"), "Cannot write");
  EXPECT_EQ(contents(folder / "in"), contents(database));

  ASSERT_EQ(import_to("out").status, 0);
  expect_one_sentence(jetprof({"import", folder / "out", "-o", folder / "again"}), "already");
}

TEST(ImportCommand, LeavesNothingWhenInterrupted) {
  const TempDir inputs;
  const TempDir folder;
  ASSERT_EQ(mkfifo((inputs / "fifo").c_str(), 0600), 0);
  Child child({built_path("bin/jetprof"), "import", inputs / "fifo", "-o", folder / "out"});
  // This returns once the child has opened the other end, which it does after making its output.
  const Fd writer(open((inputs / "fifo").c_str(), O_WRONLY | O_CLOEXEC));
  EXPECT_FALSE(std::filesystem::is_empty(folder.path()));
  child.signal(SIGINT);
  EXPECT_EQ(child.wait().status, 128 + SIGINT);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace jetprof::test
