#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace jetprof {

// Columns come and go between releases of NVIDIA's tools, so an absent one reads as NULL.
class DatabaseRow {
 public:
  explicit DatabaseRow(sqlite3_stmt* statement);
  DatabaseRow(const DatabaseRow&) = delete;
  DatabaseRow& operator=(const DatabaseRow&) = delete;

  std::optional<int64_t> find(std::string_view column) const;
  int64_t number(std::string_view column) const { return find(column).value_or(0); }
  // nvprof stores unsigned 32-bit values as signed ones.
  uint32_t u32(std::string_view column) const { return static_cast<uint32_t>(number(column)); }
  // Text or a blob, valid until the next row.
  std::string_view bytes(std::string_view column) const;

 private:
  sqlite3_stmt* statement_;
  std::vector<std::string> names_;
  std::unordered_map<std::string_view, int> columns_;  // The keys point into names_.
};

// A SQLite file, only read: nothing is made beside it. Copies share the open file. Every failure
// throws Error.
class Database {
 public:
  Database(const std::string& path, std::string label);

  // `progress` is told what share of the file has been read.
  void watch(std::function<void(double)> progress) { progress_ = std::move(progress); }
  const std::string& label() const { return label_; }
  bool has(const std::string& table) const { return tables_.contains(table); }
  // An absent table has no rows.
  void each(const std::string& table, const std::function<void(const DatabaseRow&)>& take) const;

 private:
  void query(const std::string& sql, const std::function<void(const DatabaseRow&)>& take) const;

  std::string label_;
  std::function<void(double)> progress_;
  int64_t pages_ = 0;
  std::shared_ptr<sqlite3> handle_;
  std::set<std::string> tables_;
};

inline constexpr std::string_view kSqliteMagic{"SQLite format 3\0", 16};

}  // namespace jetprof
