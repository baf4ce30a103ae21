#include "link/host/intake.h"

#include <fmt/format.h>

#include <utility>

#include "capture/hmac.h"
#include "link/secret.h"
#include "os/clock.h"
#include "text/text.h"

namespace jetprof {
namespace {

constexpr size_t kMaxShownBytes = 80;

std::string label(const RunInfo& run) {
  return fmt::format("{} run {}", printable(run.device.name.substr(0, kMaxShownBytes)),
                     printable(run.id.substr(0, kMaxShownBytes)));
}

std::optional<Record> decode_if_known(const Block& block) {
  if (!holds_record(block.kind)) return std::nullopt;
  try {
    return decode_record(block);
  } catch (const BadBlock&) {
    // A later version may be able to read it.
    if (block.kind == BlockKind::kSummary && block.revision > kSummaryRevision) return std::nullopt;
    throw;
  }
}

}  // namespace

void Intake::log(const std::string& line, bool is_problem) const {
  if (options_.log) options_.log(line, is_problem);
}

std::string Intake::refuse(const std::string& reason) {
  stage_ = Stage::kRefused;
  log(fmt::format("Refused {}: {}.", peer_, printable(reason)), true);
  leave_run();
  return make_control(
      {.kind = Control::Kind::kRefusal, .reason = reason.substr(0, kMaxControlBytes - 16)});
}

std::string Intake::greet(const Control& control) {
  using Kind = Control::Kind;
  if (stage_ == Stage::kHello) {
    if (control.kind != Kind::kHello || control.nonce.size() != kNonceBytes) {
      throw BadBlock("it is not a hello");
    }
    const std::string nonce = random_bytes(kNonceBytes);
    nonces_ = control.nonce + nonce;
    stage_ = Stage::kProof;
    // A newer device learns here which version to speak.
    return make_control({Kind::kChallenge, kProtocolVersion, nonce});
  }
  if (control.kind != Kind::kProof) throw BadBlock("it is not a proof");
  const std::string& token = options_.token;
  judged_ = true;
  if (!token.empty() && !equal_in_constant_time(control.mac, device_mac(token, nonces_))) {
    return refuse(fmt::format(
        "{}; give it the receiver's in JETPROF_TOKEN or --token-file",
        control.mac.empty() ? "the device has no secret" : "the device's secret is wrong"));
  }
  stage_ = Stage::kAdmitted;
  scanner_.set_max_payload_bytes(kMaxPayloadBytes);
  admitted_at_ = counted_until_ = scanner_.offset();
  return make_control({.kind = Kind::kWelcome, .mac = receiver_mac(token, nonces_)});
}

std::string Intake::take(std::string_view bytes) {
  if (refused()) return {};
  const bool was_admitted = admitted();
  std::string answer;
  scanner_.feed(bytes);
  try {
    while (!refused()) {
      const std::optional<std::string_view> block = scanner_.next();
      if (scanner_.skipped_bytes() > 0) throw BadBlock("a block is damaged or larger than 1 MiB");
      if (!block) break;
      if (!admitted()) {
        answer += greet(parse_control(*block));
        continue;
      }
      try {
        take(parse_block(*block));
      } catch (const BadBlock& fault) {
        // It would be as bad if it were sent again, so it is acknowledged and leaves a gap.
        if (std::exchange(told_of_invalid_block_, true)) continue;
        log(fmt::format("Left out an invalid block from {}: {}.", peer_, fault.what()), true);
      }
    }
    if (!admitted() || (!was_admitted && scanner_.offset() == admitted_at_)) return answer;
    commit();
  } catch (const BadBlock& fault) {
    return answer + refuse(admitted() ? fault.what() : std::string(kNotOurProtocol));
  } catch (const Error& error) {
    const std::string_view sentence = error.what();
    return answer + refuse(std::string(sentence.substr(0, sentence.rfind('.'))));
  }
  // Also for part of a block: on a slow link, that shows the device that the receiver lives.
  return answer + make_control({.kind = Control::Kind::kAck,
                                .stored_bytes = scanner_.offset() - admitted_at_});
}

void Intake::take(const Block& block) {
  if (block.kind == BlockKind::kHeader) {
    in_segment_ = described_ = false;
    context_ = {};
    key_ = decode_header(block).key;
    in_segment_ = true;
    return;
  }
  const bool is_context = block.kind >= BlockKind::kRun && block.kind <= BlockKind::kProcess;
  const bool is_news = block.kind == BlockKind::kUnknown && block.bytes.size() > kEnvelopeBytes;
  if (!block.numbered() && !is_context && !is_news) return;
  const std::optional<Record> record = decode_if_known(block);
  if (in_segment_ && block.kind == BlockKind::kRun) join_run(std::get<RunInfo>(*record));
  if (!described_) throw BadBlock("its segment does not say which run it is of");

  if (is_context) context_.update(*record);
  if (context_.bytes() > kMaxContextBytes) throw Error("The run has over 32 MB of live names.");
  const std::lock_guard lock(run_->mutex);
  RunStore& store = *run_->store;
  if (block.numbered()) {
    store.add(block, record ? &*record : nullptr, context_, rollups_);
  } else if (block.kind == BlockKind::kNames) {
    store.retire(std::get<NameList>(*record).retired, rollups_);
  } else if (record) {
    store.describe(*record, block.body);
  } else {
    store.add_unknown(block);
  }
  if (record && block.kind == BlockKind::kSummary) note_progress(std::get<Summary>(*record));
  if (block.kind == BlockKind::kEnd) run_->status.ended = true;
}

void Intake::join_run(const RunInfo& run) {
  std::shared_ptr<OpenRun> next = runs_.open(run, key_);
  if (next == run_) {
    runs_.close(std::move(next));
    described_ = true;
    return;
  }
  try {
    commit();
  } catch (const Error&) {
    runs_.close(std::move(next));
    throw;
  }
  leave_run();
  run_ = std::move(next);
  rollups_ = {};
  const std::lock_guard lock(run_->mutex);
  if (!run_->store) {
    try {
      run_->store.emplace(options_.out_dir, run, key_, options_.limits);
    } catch (const BadBlock& fault) {
      // Taken for the device's, it would be passed over, and the run would go on with no store.
      throw Error(fmt::format("A file of {} is invalid ({}): move it away.",
                              stem_of(options_.out_dir, run), fault.what()));
    }
    log(fmt::format("{}: connected from {}, writing {}", label(run), peer_, run_->store->path()),
        false);
  }
  described_ = true;
}

void Intake::note_progress(const Summary& summary) {
  LiveRun& status = run_->status;
  if (summary.time_ns <= status.covered_ns) return;
  status.covered_ns = summary.time_ns;
  if (summary.windows.empty() || summary.windows.back().duration_ns == 0) return;
  const Window& window = summary.windows.back();
  double events = 0;
  for (const ProcessWindow& process : window.processes) {
    for (const Row& row : process.rows) events += static_cast<double>(row.totals.calls);
  }
  status.events_per_s = events * kSecondNs / static_cast<double>(window.duration_ns);
  status.power_mw.reset();
  for (const SensorRow& sensor : window.sensors) {
    const Name* name = context_.find(sensor.name);
    if (name != nullptr && role_of(name->text) == Sensor::kModulePower && sensor.samples > 0) {
      status.power_mw = sensor.sum / sensor.samples;
    }
  }
}

void Intake::commit() {
  if (!run_) return;
  const std::lock_guard lock(run_->mutex);
  RunStore& store = *run_->store;
  store.flush(true);
  LiveRun& status = run_->status;
  status.peer = peer_;
  status.last_heard_ns = monotonic_ns();
  status.last_heard_wall_ns = wall_ns();
  status.received_bytes += scanner_.offset() - std::exchange(counted_until_, scanner_.offset());
  status.missing_windows = store.ledger().given_up_windows();
  for (const Span& gap : store.ledger().gaps()) status.missing_windows += gap.windows;
  status.path = store.path();
  status.part = store.part();
  status.stored_bytes = store.file_bytes();
  runs_.publish(status);
}

void Intake::leave_run() {
  if (!run_) return;
  const LiveRun status = [&] {
    const std::lock_guard lock(run_->mutex);
    return run_->status;
  }();
  described_ = false;
  if (!runs_.close(std::exchange(run_, nullptr)) || status.path.empty()) return;
  log(fmt::format("{}: {} at {:.0f} s{}", label(status.run),
                  status.ended ? "ended" : "disconnected",
                  static_cast<double>(status.covered_ns) / kSecondNs,
                  status.missing_windows == 0
                      ? ""
                      : fmt::format(", {} windows missing", status.missing_windows)),
      false);
}

}  // namespace jetprof
