#include "text/names.h"

#include <algorithm>

#include "text/short_names.h"

namespace jetprof {
namespace {

constexpr size_t kNoPlace = std::string_view::npos;

// Where the bracket that ends `text` was opened; kNoPlace if it was not.
size_t opening_of(std::string_view text, char open, char close) {
  if (!text.ends_with(close)) return kNoPlace;
  int depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    depth += static_cast<int>(text[i] == close) - static_cast<int>(text[i] == open);
    if (depth == 0) return i;
  }
  return kNoPlace;
}

// What follows the last `separator` outside all brackets.
std::string_view after_last(std::string_view text, char separator) {
  int depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    const char c = text[i];
    if (c == '>' || c == ')' || c == '}') ++depth;
    if (c == '<' || c == '(' || c == '{') --depth;
    if (depth == 0 && c == separator) return text.substr(i + 1);
  }
  return text;
}

}  // namespace

std::string title_of(const Name& name) {
  return name.kind == NameKind::kKernel ? demangle(name.text) : name.text;
}

Signature split_signature(std::string_view title) {
  Signature signature;
  if (const size_t open = opening_of(title, '(', ')'); open != kNoPlace && open != 0) {
    signature.parameters = title.substr(open);
    title = title.substr(0, open);
  }
  if (const size_t open = opening_of(title, '<', '>'); open != kNoPlace && open != 0) {
    signature.template_arguments = title.substr(open);
    title = title.substr(0, open);
  }
  // Only a template's name has its return type in front.
  signature.name = signature.template_arguments.empty() ? title : after_last(title, ' ');
  return signature;
}

std::string_view Signature::bare_name() const { return after_last(name, ':'); }

std::string bare_name(const Name& name) {
  if (name.kind != NameKind::kKernel) return name.text;
  return std::string(split_signature(title_of(name)).bare_name());
}

std::string unambiguous_name(const Name& name) {
  return name.kind == NameKind::kRange ? name.domain + ":" + name.text : title_of(name);
}

NameMatcher name_matcher(std::string typed) {
  return [typed = std::move(typed)](const Name& name) {
    const auto is = [&](std::string_view spelling) {
      if (!typed.ends_with('*')) return spelling == typed;
      return spelling.starts_with(std::string_view(typed).substr(0, typed.size() - 1));
    };
    if (name.kind == NameKind::kRange) return is(name.text) || is(name.domain + ":" + name.text);
    if (!is_gpu(name.kind)) return false;
    const std::string title = title_of(name);
    const Signature signature = split_signature(title);
    const std::string arguments(signature.template_arguments);
    std::string packed = arguments;
    std::erase(packed, ' ');
    const std::string qualified(signature.name);
    const std::string bare(signature.bare_name());
    return is(name.text) || is(title) || is(qualified) || is(bare) || is(qualified + arguments) ||
           is(bare + arguments) || is(bare + packed) || is(bare + plain_arguments(arguments));
  };
}

NameMatcher name_matcher(const std::string& typed, const std::vector<std::string>& more) {
  std::vector<NameMatcher> all = {name_matcher(typed)};
  for (const std::string& each : more) all.push_back(name_matcher(each));
  return [all = std::move(all)](const Name& name) {
    return std::ranges::any_of(all, [&](const NameMatcher& matches) { return matches(name); });
  };
}

}  // namespace jetprof
