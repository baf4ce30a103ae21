// With no arguments, runs a target's seeds and a fixed set of changes to them. With files, such as
// the findings of scripts/fuzz, runs those.

#include <fstream>
#include <random>
#include <sstream>

#include "model/error.h"
#include "tests/fuzz/fuzz.h"

namespace jetprof::fuzz {
namespace {

constexpr int kChangesPerSeed = 200;

bool accepts(const std::string& input) {
  try {
    run(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string changed(std::string input, std::mt19937& random) {
  for (auto edits = 1 + random() % 4; edits > 0 && !input.empty(); --edits) {
    const size_t at = random() % input.size();
    const auto kind = random() % 8;
    if (kind == 0) input.resize(at);
    if (kind == 1) input.erase(at, random() % 16);
    if (kind == 2) input.insert(at, input.substr(random() % input.size(), 16));
    if (kind > 2) input[at] = static_cast<char>(random());
  }
  return input;
}

void replay_seeds() {
  std::mt19937 random(1);
  bool any_accepted = false;
  for (const std::string& seed : seeds()) {
    any_accepted = accepts(seed) || any_accepted;
    for (int i = 0; i < kChangesPerSeed; ++i) accepts(changed(seed, random));
  }
  require(any_accepted, "a seed is valid");
}

}  // namespace
}  // namespace jetprof::fuzz

int main(int argc, char** argv) {
  if (argc == 1) jetprof::fuzz::replay_seeds();
  for (int i = 1; i < argc; ++i) {
    std::ifstream file(argv[i]);
    jetprof::fuzz::require(file.is_open(), "the file can be read");
    std::ostringstream input;
    input << file.rdbuf();
    jetprof::fuzz::accepts(input.str());
  }
  return 0;
}
