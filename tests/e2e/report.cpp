#include "e2e/report.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/error.h"

namespace jetprof::test {
namespace {

using nlohmann::json;

std::map<std::string, ReportRow> rows_of(const json& list) {
  std::map<std::string, ReportRow> rows;
  for (const json& row : list) {
    const auto optional = [&](const char* key) {
      return row.contains(key) ? std::optional(row[key].get<int64_t>()) : std::nullopt;
    };
    const std::string domain = row.value("domain", "");
    const std::string name = (domain.empty() ? "" : domain + ":") + row.value("name", "");
    const ReportRow read = {row.value("kind", ""),
                            {row.at("calls"), row.at("total_ns"), optional("min_ns").value_or(0),
                             optional("max_ns").value_or(0)},
                            optional("p50_ns"),
                            optional("p99_ns"),
                            optional("gpu_ns")};
    if (!rows.emplace(name, read).second) throw Error("The report has two rows for " + name);
  }
  return rows;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Figures& figures) {
  return out << figures.calls << " calls, " << figures.total_ns << " ns, " << figures.min_ns << ".."
             << figures.max_ns;
}

struct Report::Parsed {
  json all;
};

Report::Report(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"report", "--format", "json"});
  const Outcome outcome = jetprof(arguments);
  if (outcome.status != 0) throw Error("jetprof report failed: " + outcome.err);
  parsed_ = std::make_shared<Parsed>(Parsed{json::parse(outcome.out)});
  const json& all = parsed_->all;
  gpu = rows_of(all.at("gpu"));
  api = rows_of(all.at("api"));
  ranges = rows_of(all.at("ranges"));
}

double Report::number(const std::string& pointer) const {
  return parsed_->all.at(json::json_pointer(pointer));
}

int64_t Report::integer(const std::string& pointer) const {
  return parsed_->all.at(json::json_pointer(pointer));
}

std::string Report::text(const std::string& pointer) const {
  const json& all = parsed_->all;
  const json::json_pointer where(pointer);
  if (!all.contains(where)) return {};
  return all[where].is_string() ? all[where].get<std::string>() : all[where].dump();
}

std::map<std::string, Figures> figures_of(const std::map<std::string, ReportRow>& rows) {
  std::map<std::string, Figures> figures;
  for (const auto& [name, row] : rows) figures[name] = row.figures;
  return figures;
}

void expect_one_sentence(const Outcome& outcome, const std::string& cause, int status) {
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
  EXPECT_THAT(outcome.err, testing::AnyOf(testing::EndsWith(".\n"), testing::EndsWith("?\n")));
  EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1) << outcome.err;
  EXPECT_EQ(outcome.out, "");
}

}  // namespace jetprof::test
