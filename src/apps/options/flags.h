#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace jetprof {

using Arguments = std::vector<std::string>;

// One command's flags. A thin face on CLI11, which takes ten seconds to compile wherever it is
// included. `names` is like "-o,--output"; `meta` names the value in the help, like "FILE".
class Flags {
 public:
  Flags(const std::string& command, const std::string& description);
  ~Flags();

  void flag(const std::string& names, bool& value, const std::string& help);
  // `take` is called only if the flag is given, with false for --name=false.
  void flag(const std::string& names, const std::function<void(bool)>& take,
            const std::string& help);
  // Taken, and without effect.
  void ignored(const std::string& names, const std::string& help);
  void text(const std::string& names, const std::string& meta, std::string& value,
            const std::string& help);
  void choice(const std::string& names, const std::vector<std::string>& choices, std::string& value,
              const std::string& help);
  // `take` is called for each use of the flag, and throws Error if the value is bad.
  void each(const std::string& names, const std::string& meta,
            const std::function<void(const std::string&)>& take, const std::string& help);
  void integer(const std::string& names, const std::string& meta, int64_t min, int64_t max,
               std::optional<int64_t>& value, const std::string& help);
  // Positive, with a unit: "33ms", "64MB".
  void duration(const std::string& names, std::optional<int64_t>& value_ns,
                const std::string& help);
  void size(const std::string& names, std::optional<uint64_t>& value_bytes,
            const std::string& help);

  // The arguments that are not flags.
  void operands(const std::string& meta, Arguments& values, const std::string& help);
  // The same, but the first of them ends the flags: the rest belongs to the user's program.
  void program(Arguments& values);

  // Throws Error on bad usage. False if it printed the help, and the command should return 0.
  [[nodiscard]] bool parse(const Arguments& arguments);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

// The candidate that `word` is probably a typo of.
std::optional<std::string> nearest_word(const std::string& word,
                                        const std::vector<std::string>& candidates);

// The body of main(): prints an exception as "PROGRAM: sentence" and returns 2 for it.
int run_main(const char* program, int argc, char** argv, int (*body)(const Arguments&));

}  // namespace jetprof
