#include "model/name.h"

#include <array>
#include <functional>

namespace jetprof {

size_t NameHash::operator()(const Name& name) const {
  const std::hash<std::string> hash;
  return (hash(name.text) * 31 + hash(name.domain)) * 31 + static_cast<size_t>(name.kind);
}

std::string_view to_string(NameKind kind) {
  static constexpr std::array<std::string_view, 9> kNames = {
      "unknown", "kernel", "memcpy", "memset", "graph", "api", "range", "mark", "sensor"};
  const auto index = static_cast<size_t>(kind);
  return kNames[index < kNames.size() ? index : 0];
}

}  // namespace jetprof
