#include "input/input.h"

#include <fmt/core.h>

#include <random>

#include "capture/capture_file.h"
#include "input/events/database.h"
#include "input/events/importer.h"
#include "input/events/torch_trace.h"
#include "input/logs/jtop_log.h"
#include "input/logs/tegrastats_log.h"
#include "input/tables/nsys_stats.h"
#include "input/tables/nvprof_table.h"
#include "input/text/text_stream.h"
#include "input/trtexec/trtexec.h"
#include "model/error.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr size_t kTextHeadBytes = size_t{64} << 10;

// Also true of a file that ends within the magic, so that it is refused as cut off.
bool begins_like(std::string_view head, std::string_view magic) {
  return head.starts_with(magic) || (head.size() >= 6 && magic.starts_with(head));
}

void import_database(const InputFile& file, const InputOptions& options, RecordSink& sink) {
  constexpr double kReadingShare = 0.75;  // Of the time; the rest is aggregating.
  const auto part = [&](double from, double to) {
    return [&options, from, to](double done) {
      if (options.progress) options.progress(from + done * (to - from));
    };
  };
  InputOptions second_part = options;
  second_part.progress = part(kReadingShare, 1);
  Database database = file.database();
  database.watch(part(0, kReadingShare));
  import_recording(read_database(database), second_part, sink);
}

[[noreturn]] void refuse_format(const InputFile& file, std::string_view head) {
  if (head.starts_with("NVIDIA Tegra Profiler Report") || file.label().ends_with(".nsys-rep") ||
      file.label().ends_with(".qdrep")) {
    throw Error(fmt::format(
        "{0} is a report that only nsys can read; run `nsys export --type sqlite {0}` and give "
        "the .sqlite file.",
        file.label()));
  }
  if (contains(head, "<session ")) {
    throw Error(
        file.label() +
        " is a session of the Visual Profiler: XML, which holds no events. Give the database "
        "that `nvprof -o FILE PROGRAM` writes.");
  }
  if (head.starts_with(kSqliteMagic) || looks_like_capture(head) || head.starts_with("\x1f\x8b") ||
      head.starts_with("PK\x03\x04") || head.starts_with("\x28\xb5\x2f\xfd") ||
      head.starts_with("\xfd"
                       "7zXZ")) {
    throw Error(file.label() + " is compressed; unpack it first.");
  }
  throw Error(file.label() +
              " is not in a format that jetprof reads; give a .jprof capture, a database from "
              "nvprof or nsys, what nvprof, `nsys stats` or trtexec printed, trtexec's or "
              "PyTorch's JSON, or a log of tegrastats or jtop. A table or log must start in the "
              "first 64 KiB: cut off what comes before it.");
}

void import_text(const InputFile& file, const InputOptions& options, RecordSink& sink) {
  UnpackedStream text(file.path(), file.label());
  const std::string bytes = text.first(kTextHeadBytes);
  const std::string head = decode_text(bytes);
  for (const TextFormat* format : {&kTegrastatsLog, &kNvprofTable, &kNsysStats, &kTrtexecLog,
                                   &kTrtexecProfile, &kTrtexecTimes, &kTorchTrace, &kJtopLog}) {
    if (!format->fits(head)) continue;
    text.limit(format->max_mib);
    InputOptions second_pass = options;
    if (options.progress) {
      text.watch([&](double passes) { options.progress(passes / format->passes); });
      second_pass.progress = [&](double done) { options.progress((1 + done) / 2); };
    }
    return format->import(text, file.label(), second_pass, sink);
  }
  refuse_format(file, bytes);
}

}  // namespace

void read_input(const std::string& path, const InputOptions& options, RecordSink& sink) {
  read_input(InputFile(path), options, sink);
}

void read_input(const InputFile& file, const InputOptions& options, RecordSink& sink) {
  if (begins_like(file.head(), kSqliteMagic)) {
    import_database(file, options, sink);
  } else if (looks_like_capture(file.head())) {
    if (!options.captures) {
      throw Error(file.label() + " is a capture already; give it to `jetprof report`.");
    }
    read_capture(file.path(), sink, {.progress = options.progress});
  } else {
    import_text(file, options, sink);
  }
}

std::string imported_run_id(std::string_view source) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}", source, random(), random());
}

}  // namespace jetprof
