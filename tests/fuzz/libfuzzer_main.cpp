#include <cstdint>
#include <fstream>

#include "model/error.h"
#include "tests/fuzz/fuzz.h"

// scripts/fuzz names the corpus folder, and the seeds are put there before libFuzzer reads it.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* corpus = std::getenv("JETPROF_FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : jetprof::fuzz::seeds()) {
    std::ofstream(std::string(corpus) + "/seed-" + std::to_string(++number)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    jetprof::fuzz::run({reinterpret_cast<const char*>(bytes), size});
  } catch (const jetprof::Error&) {
    // Refused, as bad input should be.
  }
  return 0;
}
