#include "input/events/database.h"

#include "model/error.h"

#ifdef JETPROF_HAVE_SQLITE

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <filesystem>

#include "os/file.h"

namespace jetprof {
namespace {

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

// SQLite reads the missing part of a last page as zeros, and would lose its rows silently.
void require_whole(const std::string& path, const std::string& label) {
  constexpr size_t kHeaderBytes = 100;
  const std::optional<std::string> header = read_file(path, kHeaderBytes);
  if (!header) throw Error(fmt::format("Cannot read {}: {}.", label, errno_text()));
  if (!kSqliteMagic.starts_with(std::string_view(*header).substr(0, kSqliteMagic.size()))) {
    throw Error(label +
                " is not a database; give a file from `nvprof -o` or `nsys export --type sqlite`.");
  }
  if (header->empty()) throw Error(label + " is empty; record or copy it again.");
  bool whole = header->size() == kHeaderBytes;
  if (whole) {
    const std::string_view fields = *header;
    const uint64_t page_field = big_endian(fields.substr(16, 2));
    const uint64_t page_bytes = page_field == 1 ? 65536 : page_field;
    const bool count_is_current = fields.substr(24, 4) == fields.substr(92, 4);
    const uint64_t pages = count_is_current ? big_endian(fields.substr(28, 4)) : 1;
    whole = std::filesystem::file_size(path) >= pages * page_bytes;
  }
  if (!whole) {
    throw Error(fmt::format("{} is a database that was cut off; copy or export it again.", label));
  }
}

std::string uri_of(const std::string& path) {
  std::string uri = "file://";
  for (const char c : std::filesystem::absolute(path).string()) {
    uri += c == '?' || c == '#' || c == '%' ? fmt::format("%{:02x}", int{c}) : std::string(1, c);
  }
  // Unless it is told that the file is immutable, SQLite makes files beside one that uses a
  // write-ahead log, and fails in a read-only folder. But then it ignores a log that is there.
  std::error_code absent;
  const bool has_log = std::filesystem::file_size(path + "-wal", absent) > 0 && !absent;
  return has_log ? uri : uri + "?immutable=1";
}

[[noreturn]] void fail(const std::string& label, sqlite3* handle) {
  throw Error(fmt::format("The database {} cannot be read ({}); copy or export it again.", label,
                          sqlite3_errmsg(handle)));
}

}  // namespace

DatabaseRow::DatabaseRow(sqlite3_stmt* statement) : statement_(statement) {
  const int count = sqlite3_column_count(statement);
  names_.reserve(static_cast<size_t>(count));
  for (int i = 0; i < count; ++i) {
    columns_.emplace(names_.emplace_back(sqlite3_column_name(statement, i)), i);
  }
}

std::optional<int64_t> DatabaseRow::find(std::string_view column) const {
  const auto found = columns_.find(column);
  if (found == columns_.end() || sqlite3_column_type(statement_, found->second) == SQLITE_NULL) {
    return std::nullopt;
  }
  return sqlite3_column_int64(statement_, found->second);
}

std::string_view DatabaseRow::bytes(std::string_view column) const {
  const auto found = columns_.find(column);
  if (found == columns_.end()) return {};
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, found->second));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, found->second))};
}

Database::Database(const std::string& path, std::string label) : label_(std::move(label)) {
  require_whole(path, label_);
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(uri_of(path).c_str(), &handle,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle, sqlite3_close);
  if (result != SQLITE_OK) fail(label_, handle);
  query("PRAGMA page_count", [&](const DatabaseRow& row) { pages_ = row.number("page_count"); });
  // Views are left out: one can run for ever.
  query("SELECT name FROM sqlite_master WHERE type = 'table'",
        [&](const DatabaseRow& row) { tables_.emplace(row.bytes("name")); });
}

void Database::each(const std::string& table,
                    const std::function<void(const DatabaseRow&)>& take) const {
  if (has(table)) query("SELECT * FROM " + table, take);
}

void Database::query(const std::string& sql,
                     const std::function<void(const DatabaseRow&)>& take) const {
  sqlite3_stmt* statement = nullptr;
  int result = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr);
  if (result != SQLITE_OK) fail(label_, handle_.get());
  const std::shared_ptr<sqlite3_stmt> owner(statement, sqlite3_finalize);
  const DatabaseRow row(statement);
  for (size_t rows = 1; (result = sqlite3_step(statement)) == SQLITE_ROW; ++rows) {
    take(row);
    if (rows % 4096 != 0 || !progress_) continue;
    int pages_read = 0;
    int unused = 0;
    sqlite3_db_status(handle_.get(), SQLITE_DBSTATUS_CACHE_MISS, &pages_read, &unused, 0);
    progress_(std::min(1.0, pages_read / static_cast<double>(pages_)));
  }
  if (result != SQLITE_DONE) fail(label_, handle_.get());
}

}  // namespace jetprof

#else

namespace jetprof {

Database::Database(const std::string& /*path*/, std::string label) : label_(std::move(label)) {
  throw Error(label_ +
              " is a database, and this jetprof was built without SQLite; read it on the host, or "
              "build with libsqlite3-dev installed.");
}

// No Database can be made, so nothing reaches these.
void Database::each(const std::string& /*table*/,
                    const std::function<void(const DatabaseRow&)>& /*take*/) const {}
std::optional<int64_t> DatabaseRow::find(std::string_view /*column*/) const { return std::nullopt; }
std::string_view DatabaseRow::bytes(std::string_view /*column*/) const { return {}; }

}  // namespace jetprof

#endif
