#pragma once

#include <cstdint>
#include <string>

namespace jetprof {

// The shared secret: the first line of `token_file` if one is named, else $JETPROF_TOKEN, else
// empty. Throws Error if the file cannot be read or holds none.
std::string read_token(const std::string& token_file);

// The secret that is kept in `path`; a new one, for the owner alone, if there is no such file.
std::string keep_token(const std::string& path);

// From the kernel. It does not wait for entropy, which a board lacks for minutes after it boots.
std::string random_bytes(size_t count);
uint64_t random_number();

}  // namespace jetprof
