#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "support/child.h"

namespace jetprof::test {

// The four figures of a row that are exact.
struct Figures {
  int64_t calls = 0, total_ns = 0, min_ns = 0, max_ns = 0;

  auto operator<=>(const Figures&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Figures& figures);

struct ReportRow {
  std::string kind;  // GPU rows only.
  Figures figures;
  std::optional<int64_t> p50_ns, p99_ns, gpu_ns;
};

// What `jetprof report --format json` printed.
class Report {
 public:
  // Runs it with these arguments, and throws if that fails.
  explicit Report(std::vector<std::string> arguments);

  // By JSON pointer, such as "/loss/dropped". These throw if there is no such value.
  double number(const std::string& pointer) const;
  int64_t integer(const std::string& pointer) const;
  // A string as it is, and any other value as JSON; empty if there is none.
  std::string text(const std::string& pointer) const;

  // By name. A range in a domain is "domain:name".
  std::map<std::string, ReportRow> gpu, api, ranges;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

// The figures of each row.
std::map<std::string, Figures> figures_of(const std::map<std::string, ReportRow>& rows);

// A refusal is one line on stderr that holds `cause`, and nothing else.
void expect_one_sentence(const Outcome& outcome, const std::string& cause, int status = 2);

}  // namespace jetprof::test
