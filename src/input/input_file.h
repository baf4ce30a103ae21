#pragma once

#include <memory>
#include <string>

#include "os/fd.h"

namespace jetprof {

class Database;

// An input as a regular file that is not empty. Standard input ("-") or a pipe is first copied to a
// temporary one, since its format is not known until it has been looked at. Throws Error.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() = default;

  const std::string& path() const { return copy_.path.empty() ? label_ : copy_.path; }
  // What messages call it.
  const std::string& label() const { return label_; }
  // The first 64 KiB.
  const std::string& head() const { return head_; }
  // The file opened by SQLite.
  Database database() const;

 private:
  // Where the system allows, it has no name, and so goes however this program ends.
  struct Temporary {
    ~Temporary();
    // Both are false on failure.
    bool make();
    bool give_name();
    void drop_name();

    std::string name;
    std::string path;  // Its name, or its descriptor's link in /proc.
    Fd file;
  };

  void copy_from(int fd);

  std::string label_;
  Temporary copy_;
  std::shared_ptr<const Database> copied_database_;  // SQLite can open only a file with a name.
  std::string head_;
};

}  // namespace jetprof
