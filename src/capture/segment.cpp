#include "capture/segment.h"

#include <utility>

namespace jetprof {
namespace {

constexpr size_t kEndedProcessesKept = 16;
constexpr size_t kMaxRetiringNames = 65536;
constexpr size_t kNodeBytes = 32;

size_t bytes_of(const Name& name) {
  return kNodeBytes + sizeof name + name.text.size() + name.domain.size();
}

size_t bytes_of(const RunContext::Process& process) {
  return kNodeBytes + sizeof process + process.block.size();
}

}  // namespace

void RunContext::forget(NameId id) {
  if (const auto node = names_.extract(id)) bytes_ -= bytes_of(node.mapped());
}

void RunContext::add(const ProcessInfo& process, std::string_view body) {
  const auto [found, added] = processes_.try_emplace(process.id);
  Process& known = found->second;
  if (!added && known.revision > process.revision) return;
  const bool has_ended = process.state != ProcessState::kRunning;
  if (has_ended && !known.has_ended) ended_.push_back(process.id);
  bytes_ -= added ? 0 : bytes_of(known);
  known = {process.revision, has_ended,
           body.empty() ? make_block(process) : make_block(BlockKind::kProcess, body)};
  bytes_ += bytes_of(known);
  if (ended_.size() > kEndedProcessesKept) {
    if (const auto node = processes_.extract(ended_.front())) bytes_ -= bytes_of(node.mapped());
    ended_.erase(ended_.begin());
  }
  if (processes_.size() > kMostLiveProcesses) {
    bytes_ -= bytes_of(processes_.extract(processes_.begin()).mapped());
  }
}

void RunContext::update(const Record& record, std::string_view body) {
  if (const auto* run = std::get_if<RunInfo>(&record)) {
    run_block_ = body.empty() ? make_block(*run) : make_block(BlockKind::kRun, body);
    run_ = *run;
  }
  if (const auto* process = std::get_if<ProcessInfo>(&record)) add(*process, body);
  if (const auto* names = std::get_if<NameList>(&record)) {
    for (const auto& [id, name] : names->defined) {
      forget(id);
      names_.emplace(id, name);
      bytes_ += bytes_of(name);
    }
    for (const NameId id : names->retired) forget(id);
  }
}

const Name* RunContext::find(NameId id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? nullptr : &found->second;
}

void SegmentWriter::start(const Header& header, const RunContext& context, std::string& out) {
  defined_.clear();
  out += make_block(header);
  out += context.run_block();
  for (const auto& [id, process] : context.processes()) out += process.block;
}

void SegmentWriter::add(const Block& block, const RunContext& context, std::string& out) {
  NameList needed;
  for (const UsedName& used : used_names(block)) {
    if (defined_.contains(used.id)) continue;
    if (const Name* name = context.find(used.id)) {
      needed.defined.emplace_back(used.id, *name);
      defined_.insert(used.id);
    }
  }
  out += make_blocks(needed);
  out += block.bytes;
}

void SegmentWriter::retire(const std::vector<NameId>& names, std::string& out) {
  NameList gone;
  for (const NameId id : names) {
    if (defined_.erase(id) > 0) gone.retired.push_back(id);
  }
  out += make_blocks(gone);
}

void RollupWriter::add(const Block& block, const Summary* summary, const RunContext& context,
                       SegmentWriter& segment, std::string& out) {
  if (!rollup_.continues_with(block.span)) flush(segment, out);
  segment.add(block, context, out);
  rollup_.add(block, summary);
  if (rollup_.due()) flush(segment, out);
}

void RollupWriter::retire(const std::vector<NameId>& names, SegmentWriter& segment,
                          std::string& out) {
  retiring_.insert(retiring_.end(), names.begin(), names.end());
  if (retiring_.size() > kMaxRetiringNames) flush(segment, out);
}

void RollupWriter::flush(SegmentWriter& segment, std::string& out) {
  out += rollup_.take_block();
  segment.retire(std::exchange(retiring_, {}), out);
}

}  // namespace jetprof
