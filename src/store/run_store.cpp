#include "store/run_store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <utility>

#include "os/clock.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/folders.h"

namespace jetprof {
namespace {

constexpr int kAppend = O_APPEND | O_CLOEXEC;
// Retention deletes whole files, so a file is a small share of what is kept.
constexpr int kFilesKept = 8;

// What a crash leaves of a file whose first write never arrived whole.
bool is_torn_start(const std::string& path) {
  const std::string head = read_file(path, kSyncMarker.size()).value_or("?");
  for (size_t i = 0; i < head.size(); ++i) {
    if (head[i] != kSyncMarker[i] && head[i] != '\0') return false;
  }
  return true;
}

}  // namespace

RunStore::RunStore(const std::string& path, uint64_t key) : key_(key), path_(path) {
  file_ = Fd(open(path.c_str(), O_WRONLY | O_CREAT | kAppend, 0666));
  struct stat info {};
  if (!file_ || fstat(file_.get(), &info) != 0) fail();
  if (!S_ISREG(info.st_mode)) return;
  if (!try_lock(file_.get())) {
    throw Error(fmt::format("Another jetprof is writing {}: choose another file.", path));
  }
  if (ftruncate(file_.get(), 0) != 0) fail();
}

RunStore::RunStore(const std::string& folder, const RunInfo& run, uint64_t key,
                   const StorageLimits& limits)
    : key_(key), rotate_bytes_(limits.rotate_bytes), rotate_ns_(limits.rotate_ns) {
  if (limits.keep_bytes > 0)
    rotate_bytes_ = std::min(rotate_bytes_, limits.keep_bytes / kFilesKept);
  if (limits.keep_ns > 0) rotate_ns_ = std::min(rotate_ns_, limits.keep_ns / kFilesKept);
  context_.update(run);
  const std::string plain = stem_of(folder, run);
  const std::string keyed = keyed_stem(plain, key);
  Found found = resume(keyed);
  if (found == Found::kNothing && resume(plain) == Found::kAnother) found = resume(keyed);
  if (found == Found::kAnother) {
    throw Error(fmt::format("{} holds another run: move it away.", path_));
  }
}

RunStore::Found RunStore::resume(const std::string& stem) {
  stem_ = stem;
  for (auto part = last_part(stem); part; part = last_part(stem, *part)) {
    if (const Found found = resume_part(*part); found != Found::kNothing) return found;
  }
  path_ = part_path(stem, 1);
  return Found::kNothing;
}

RunStore::Found RunStore::resume_part(uint32_t part) {
  path_ = part_path(stem_, part);
  Fd file(open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | kAppend));
  if (!file && (errno == ELOOP || errno == EISDIR)) return Found::kAnother;
  if (!file) fail();
  const bool locked = try_lock(file.get());
  BlockFile blocks(file.get(), path_);
  const std::optional<std::string_view> first = blocks.next();
  if (!first || blocks.scanner().skipped_bytes() > 0) {
    if (!locked || !is_torn_start(path_)) return Found::kAnother;
    // Whole blocks after a broken header were never acknowledged, unless a sync followed them.
    for (auto bytes = first; bytes; bytes = blocks.next()) {
      if (*bytes == make_block(BlockKind::kSynced, "")) return Found::kAnother;
    }
    if (unlink(path_.c_str()) != 0) fail();
    return Found::kNothing;
  }
  const Block block = parse_block(*first);
  if (block.kind != BlockKind::kHeader) return Found::kAnother;
  const Header header = decode_header(block);
  if (header.key != key_) return Found::kAnother;
  if (!locked) throw Error(fmt::format("Another jetprof-recv is writing {}.", path_));
  file_ = std::move(file);
  part_ = part;
  recover(blocks, header);
  return Found::kThisRun;
}

// Damage that a sync mark follows is old, and the blocks after it were acknowledged. Damage after
// the last mark is a write that the crash tore: the device still has all from there on.
void RunStore::recover(BlockFile& blocks, const Header& header) {
  for (const Span& span : header.earlier) ledger_.add(span);
  std::optional<Ledger> before_tear;
  uint64_t whole_until = blocks.scanner().offset();
  file_bytes_ = whole_until;
  while (const std::optional<std::string_view> bytes = blocks.next()) {
    const uint64_t end = blocks.scanner().offset();
    if (end - bytes->size() > whole_until && !before_tear) before_tear = ledger_;
    whole_until = end;
    try {
      const Block block = parse_block(*bytes);
      if (block.kind == BlockKind::kSynced) before_tear.reset();
      if (block.numbered()) ledger_.add(block.span);
    } catch (const BadBlock&) {
      // Not ours to judge: a reader says what is wrong with it.
    }
    if (!before_tear) file_bytes_ = end;
  }
  if (before_tear) ledger_ = std::move(*before_tear);
  if (ftruncate(file_.get(), static_cast<off_t>(file_bytes_)) != 0) fail();
  part_begun_ = true;
  part_begun_ns_ = monotonic_ns();
  unwritten_ = context_.run_block();  // The crash may have torn it off.
}

// If someone has cleared the folder, what follows must not go to a file that has no name.
void RunStore::leave_deleted_file() {
  struct stat info {};
  if (!stem_.empty() && unwritten_.empty() && fstat(file_.get(), &info) == 0 &&
      info.st_nlink == 0) {
    file_.reset();
    part_begun_ = false;
  }
}

void RunStore::need_part() {
  if (std::exchange(part_begun_, true)) return;
  part_begun_ns_ = monotonic_ns();
  segment_.start({kFormatVersion, key_, ++part_, ledger_.spans()}, context_, unwritten_);
}

void RunStore::describe(const Record& record, std::string_view body) {
  leave_deleted_file();
  if (std::holds_alternative<RunInfo>(record)) {
    const std::string before = context_.run_block();
    context_.update(record, body);
    if (part_begun_ && context_.run_block() != before) unwritten_ += context_.run_block();
  }
  if (const auto* process = std::get_if<ProcessInfo>(&record)) {
    const auto known = context_.processes().find(process->id);
    if (known != context_.processes().end() && known->second.revision >= process->revision) return;
    if (part_begun_)
      unwritten_ += body.empty() ? make_block(*process) : make_block(BlockKind::kProcess, body);
    context_.update(record, body);
  }
}

void RunStore::add_unknown(const Block& block) {
  leave_deleted_file();
  need_part();
  unwritten_ += block.bytes;
}

void RunStore::add(const Block& block, const Record* record, const RunContext& names,
                   RollupWriter& rollups) {
  if (ledger_.overlaps(block.span)) return;
  leave_deleted_file();
  need_part();
  ledger_.add(block.span);
  if (block.kind == BlockKind::kProcess) context_.update(*record, block.body);
  rollups.add(block, std::get_if<Summary>(record), names, segment_, unwritten_);
}

void RunStore::retire(const std::vector<NameId>& names, RollupWriter& rollups) {
  leave_deleted_file();
  if (part_begun_) rollups.retire(names, segment_, unwritten_);
}

void RunStore::create_file() {
  path_ = part_path(stem_, part_);
  file_bytes_ = 0;
  entry_synced_ = false;
  all_synced_ = false;
  if (!make_folders(stem_.substr(0, stem_.rfind('/')))) fail();
  Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | kAppend, 0666));
  if (!file || !try_lock(file.get())) fail();
  file_ = std::move(file);
}

void RunStore::flush(bool sync) {
  if (part_ == 0) need_part();
  if (unwritten_.empty() && (all_synced_ || !sync)) return;
  if (!file_) create_file();
  const std::string batch = (all_synced_ ? make_block(BlockKind::kSynced, "") : "") + unwritten_;
  const bool rotating =
      file_bytes_ + batch.size() >= rotate_bytes_ || monotonic_ns() - part_begun_ns_ >= rotate_ns_;
  sync = sync || rotating;
  const auto put_on_disk = [&] {
    // Pipes and devices cannot be synced.
    if (fdatasync(file_.get()) != 0) return errno == EINVAL || errno == EROFS;
    entry_synced_ = entry_synced_ || sync_entry(path_);
    return entry_synced_;
  };
  if (!write_all(file_.get(), batch) || (sync && !put_on_disk())) {
    const int error = errno;
    [[maybe_unused]] const int ignored = ftruncate(file_.get(), static_cast<off_t>(file_bytes_));
    errno = error;
    fail();
  }
  file_bytes_ += batch.size();
  all_synced_ = sync;
  std::string().swap(unwritten_);
  if (rotating) {
    file_.reset();
    part_begun_ = false;
  }
}

void RunStore::fail() const {
  throw Error(with_disk_advice(fmt::format("Cannot write {}: {}.", path_, errno_text())));
}

}  // namespace jetprof
