#pragma once

#include <vector>

#include "model/record.h"

namespace jetprof::test {

// Keeps every record that it is given.
struct RecordLog : RecordSink {
  void write(const Record& record) override { records.push_back(record); }

  template <typename T>
  std::vector<T> all() const {
    std::vector<T> found;
    for (const Record& record : records) {
      if (const T* value = std::get_if<T>(&record)) found.push_back(*value);
    }
    return found;
  }

  std::vector<Record> records;
};

}  // namespace jetprof::test
