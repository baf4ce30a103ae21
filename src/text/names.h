#pragma once

// Kernel names as people read and type them.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/name.h"

namespace jetprof {

// A mangled name can refer back to its own parts, and so double with every ten bytes.
inline constexpr size_t kMaxDemangledBytes = 32768;

// `text` itself if it is not a mangled name, or would be longer than kMaxDemangledBytes.
std::string demangle(std::string_view text);
// The same, except that a name past that limit gives its start, with its brackets closed.
std::string demangle_start(std::string_view text);

// A kernel's full demangled name; the text of any other.
std::string title_of(const Name& name);

// "void ns::gemm<half, 64>(half*, int)" is {"ns::gemm", "<half, 64>", "(half*, int)"}.
struct Signature {
  std::string_view bare_name() const;  // Without its namespaces.

  std::string_view name;
  std::string_view template_arguments;
  std::string_view parameters;
};
Signature split_signature(std::string_view title);

// The same for a kernel as we, nvprof ("int=2") and nsys ("(int)2") spell it. nvprof omits the
// value of an enum that has a namespace; `without_enum_values` does that too.
std::string spelling_key(std::string_view title, bool without_enum_values);

// A kernel without namespaces, template arguments and parameters; the text of any other.
std::string bare_name(const Name& name);

// What to type after --frame to get this name and no other.
std::string unambiguous_name(const Name& name);

// Tells whether a range or a GPU row is the one that the user typed. A kernel answers to its
// mangled, full or short name, with or without namespaces and template arguments; a range to
// "text" and "domain:text". A final '*' stands for any ending.
using NameMatcher = std::function<bool(const Name&)>;
NameMatcher name_matcher(std::string typed);
// For any one of them.
NameMatcher name_matcher(const std::string& typed, const std::vector<std::string>& more);

}  // namespace jetprof
