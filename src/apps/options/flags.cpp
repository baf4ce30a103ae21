#include "apps/options/flags.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "model/error.h"
#include "os/failure.h"
#include "os/file.h"
#include "text/text.h"

namespace jetprof {
namespace {

// Edits from `a` to `b`, where swapping two neighbours is one.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

std::string long_name(const std::string& names) { return names.substr(names.rfind(',') + 1); }

bool looks_like_flag(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

}  // namespace

struct Flags::Parser {
  Parser(const std::string& command, const std::string& description) : app(description, command) {}

  [[noreturn]] void refuse_unknown_flag(const std::string& name) const {
    std::vector<std::string> known;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& long_flag : option->get_lnames()) known.push_back("--" + long_flag);
    }
    if (const auto guess = nearest_word(name, known)) {
      throw Error(fmt::format("There is no flag {}; did you mean {}?", name, *guess));
    }
    throw Error(fmt::format("There is no flag {}; `{} --help` lists them.", name, app.get_name()));
  }

  // "-fo" is "-f -o": adds "-f" to `flags`, and returns "-o".
  std::string without_switches(std::string word, Arguments& flags) const {
    while (word.size() > 2 && word[1] != '-') {
      const CLI::Option* option = app.get_option_no_throw(word.substr(0, 2));
      if (option == nullptr || option->get_items_expected_max() != 0) break;
      flags.push_back(word.substr(0, 2));
      word.erase(1, 1);
    }
    return word;
  }

  // Separates flags from operands here, because CLI11 would take a value such as "-10m", or a flag
  // meant for the user's program, for one of ours.
  void split(const Arguments& arguments, Arguments& flags, Arguments& rest) const {
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
      if (*word == "--" || (operands_end_flags && !looks_like_flag(*word))) {
        rest.insert(rest.end(), *word == "--" ? word + 1 : word, arguments.end());
        return;
      }
      if (!looks_like_flag(*word)) {
        rest.push_back(*word);
        continue;
      }
      const std::string flag = without_switches(*word, flags);
      const std::string name = flag.substr(0, flag.starts_with("--") ? flag.find('=') : 2);
      const CLI::Option* option = app.get_option_no_throw(name);
      if (option == nullptr) refuse_unknown_flag(name);
      const bool takes_value = option->get_items_expected_max() != 0;
      if (takes_value && flag == name + "=") {
        // As from --frame=$UNSET. CLI11 would take the next flag for its value.
        flags.insert(flags.end(), {name, std::string()});
        continue;
      }
      flags.push_back(flag);
      if (name != flag || !takes_value) continue;
      if (++word == arguments.end()) {
        throw Error(fmt::format("{} needs a value: {} {}.", name, name, option->get_type_name()));
      }
      flags.push_back(*word);
    }
  }

  CLI::App app;
  Arguments* operands = nullptr;
  bool operands_end_flags = false;
};

Flags::Flags(const std::string& command, const std::string& description)
    : parser_(std::make_unique<Parser>(command, description)) {
  parser_->app.get_formatter()->column_width(34);
}

Flags::~Flags() = default;

void Flags::flag(const std::string& names, bool& value, const std::string& help) {
  parser_->app.add_flag(names, value, help);
}

void Flags::flag(const std::string& names, const std::function<void(bool)>& take,
                 const std::string& help) {
  parser_->app.add_flag_function(
      names, [take](int64_t count) { take(count > 0); }, help);
}

void Flags::ignored(const std::string& names, const std::string& help) {
  parser_->app.add_flag(names)->description(help);
}

void Flags::each(const std::string& names, const std::string& meta,
                 const std::function<void(const std::string&)>& take, const std::string& help) {
  const auto take_all = [take](const CLI::results_t& values) {
    for (const std::string& value : values) take(value);
    return true;
  };
  parser_->app.add_option(names, take_all, help)->type_name(meta)->take_all();
}

void Flags::text(const std::string& names, const std::string& meta, std::string& value,
                 const std::string& help) {
  const auto take = [&value](const std::string& text) { value = text; };
  each(names, meta, take, help);
}

void Flags::choice(const std::string& names, const std::vector<std::string>& choices,
                   std::string& value, const std::string& help) {
  const auto take = [&value, names, choices](const std::string& text) {
    if (std::find(choices.begin(), choices.end(), text) == choices.end()) {
      throw Error(fmt::format("{} cannot be '{}'; use one of {}.", long_name(names), text,
                              fmt::join(choices, ", ")));
    }
    value = text;
  };
  each(names, fmt::format("{}", fmt::join(choices, "|")), take, help);
}

void Flags::integer(const std::string& names, const std::string& meta, int64_t min, int64_t max,
                    std::optional<int64_t>& value, const std::string& help) {
  const auto take = [&value, names, min, max](const std::string& text) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() || number < min || number > max) {
      throw Error(fmt::format("{} cannot be '{}'; give a whole number from {} to {}.",
                              long_name(names), text, min, max));
    }
    value = number;
  };
  each(names, meta, take, help);
}

void Flags::duration(const std::string& names, std::optional<int64_t>& value_ns,
                     const std::string& help) {
  const auto take = [&value_ns, names](const std::string& text) {
    value_ns = parse_duration_ns(text);
    if (value_ns.value_or(0) <= 0) {
      throw Error(fmt::format("{} cannot be '{}'; give a time with its unit, like 500ms or 10m.",
                              long_name(names), text));
    }
  };
  each(names, "TIME", take, help);
}

void Flags::size(const std::string& names, std::optional<uint64_t>& value_bytes,
                 const std::string& help) {
  const auto take = [&value_bytes, names](const std::string& text) {
    value_bytes = parse_size_bytes(text);
    if (value_bytes.value_or(0) == 0) {
      throw Error(fmt::format("{} cannot be '{}'; give a size, like 32kB or 64MB.",
                              long_name(names), text));
    }
  };
  each(names, "SIZE", take, help);
}

void Flags::operands(const std::string& meta, Arguments& values, const std::string& help) {
  parser_->operands = &values;
  parser_->app.add_option(meta, CLI::callback_t{}, help);  // Only for the help: see split().
}

void Flags::program(Arguments& values) {
  operands("COMMAND...", values, "The program to profile, and its arguments");
  parser_->operands_end_flags = true;
}

bool Flags::parse(const Arguments& arguments) {
  Arguments flags;
  Arguments rest;
  parser_->split(arguments, flags, rest);
  const std::string& command = parser_->app.get_name();
  try {
    std::reverse(flags.begin(), flags.end());
    parser_->app.parse(flags);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", parser_->app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{}; see `{} --help`.", error.what(), command));
  }
  if (parser_->operands != nullptr) {
    *parser_->operands = std::move(rest);
  } else if (!rest.empty()) {
    throw Error(fmt::format("'{}' was not expected here; see `{} --help`.", rest[0], command));
  }
  return true;
}

std::optional<std::string> nearest_word(const std::string& word,
                                        const std::vector<std::string>& candidates) {
  std::optional<std::string> nearest;
  size_t limit = word.size() <= 4 ? 2 : 3;
  for (const std::string& candidate : candidates) {
    if (word.size() >= candidate.size() + limit) continue;
    const size_t distance = edit_distance(word, candidate);
    if (distance < limit) {
      nearest = candidate;
      limit = distance;
    }
  }
  return nearest;
}

int run_main(const char* program, int argc, char** argv, int (*body)(const Arguments&)) {
  static const char* const name = program;
  // Memory can also run out on another thread.
  static const std::terminate_handler usual_end = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      std::fprintf(stderr, "%s: %s\n", name, kOutOfMemory);
      std::_Exit(2);
    } catch (...) {
      usual_end();
    }
    usual_end();
  });
  try {
    const int status = body(Arguments(argv + 1, argv + argc));
    if (std::fflush(stdout) != 0) throw Error("Cannot write to stdout: " + errno_text() + ".");
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program, printable(failure_text(error)).c_str());
    return 2;
  }
}

}  // namespace jetprof
