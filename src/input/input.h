#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "input/input_file.h"
#include "model/record.h"

namespace jetprof {

// How to read another tool's file. A capture is read as it was written.
struct InputOptions {
  std::optional<int64_t> interval_ns;         // Between the lines of a log that has no timestamps.
  bool trace = false;                         // Also write every single event.
  std::string frame;                          // The range or kernel that marks a frame.
  bool captures = true;                       // If false, a capture is refused.
  std::function<void(double done)> progress;  // Called now and then with 0..1. May be empty.
};

// Reads a capture, or any file that jetprof can import, as the records of a run. The format is told
// by content, and "-" is standard input. Throws Error if the file cannot be used at all.
void read_input(const std::string& path, const InputOptions& options, RecordSink& sink);
void read_input(const InputFile& file, const InputOptions& options, RecordSink& sink);

// A new RunInfo::id for a run that was read from the files of the tool `source`.
std::string imported_run_id(std::string_view source);

}  // namespace jetprof
