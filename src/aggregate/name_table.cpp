#include "aggregate/name_table.h"

namespace jetprof {

NameId NameTable::hold(Name name) {
  const auto [place, is_new] = ids_.try_emplace(std::move(name));
  if (is_new) {
    do {
      place->second = ++last_id_;
    } while (last_id_ == kNoName || entries_.contains(last_id_));
    entries_[last_id_].name = &place->first;
    unwritten_.push_back(last_id_);
  }
  ++entries_[place->second].holders;
  return place->second;
}

void NameTable::hold(NameId id) {
  if (const auto entry = entries_.find(id); entry != entries_.end()) ++entry->second.holders;
}

void NameTable::release(NameId id, int64_t used_until_ns) {
  const auto entry = entries_.find(id);
  if (entry == entries_.end() || entry->second.holders == 0) return;
  entry->second.used_until_ns = used_until_ns;
  if (--entry->second.holders == 0) unheld_.push_back(id);
}

const Name* NameTable::find(NameId id) const {
  const auto entry = entries_.find(id);
  return entry == entries_.end() ? nullptr : entry->second.name;
}

uint32_t NameTable::holders(NameId id) const {
  const auto entry = entries_.find(id);
  return entry == entries_.end() ? 0 : entry->second.holders;
}

NameList NameTable::all() const {
  NameList list;
  for (const auto& [name, id] : ids_) list.defined.emplace_back(id, name);
  return list;
}

void NameTable::write_defined(RecordSink& sink) {
  if (unwritten_.empty()) return;
  NameList list;
  for (const NameId id : unwritten_) list.defined.emplace_back(id, *find(id));
  unwritten_.clear();
  sink.write(std::move(list));
}

void NameTable::write_retired(int64_t written_until_ns, RecordSink& sink) {
  NameList list;
  std::erase_if(unheld_, [&](NameId id) {
    const auto entry = entries_.find(id);
    if (entry == entries_.end() || entry->second.holders > 0) return true;
    if (entry->second.used_until_ns > written_until_ns) return false;
    ids_.erase(ids_.find(*entry->second.name));
    entries_.erase(entry);
    list.retired.push_back(id);
    return true;
  });
  if (!list.retired.empty()) sink.write(std::move(list));
}

}  // namespace jetprof
