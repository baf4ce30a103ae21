#include "ring/program_name.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "os/fd.h"

namespace jetprof::ring {
namespace {

// Empty at the end, and for an argument that was cut short.
std::string_view next_argument(std::string_view& rest) {
  const size_t end = rest.find('\0');
  const std::string_view argument(rest.data(), end == std::string_view::npos ? 0 : end);
  rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  return argument;
}

// Of the first argument that starts with `key`, which is the one that ROS 2 takes.
std::string_view remapped(std::string_view rest, std::string_view key) {
  while (!rest.empty()) {
    std::string_view argument = next_argument(rest);
    if (!argument.starts_with(key)) continue;
    argument.remove_prefix(key.size());
    return argument;
  }
  return {};
}

bool is_python(std::string_view executable) {
  constexpr std::string_view kPython = "python";
  return executable.starts_with(kPython) &&
         executable.find_first_not_of("0123456789.t", kPython.size()) == std::string_view::npos;
}

// Empty if the code comes from -c or standard input.
std::string_view python_script(std::string_view rest) {
  next_argument(rest);
  while (!rest.empty()) {
    std::string_view argument = next_argument(rest);
    if (argument == "-") break;
    if (!argument.starts_with('-')) {
      while (argument.ends_with('/')) argument.remove_suffix(1);
      argument.remove_prefix(argument.rfind('/') + 1);
      return argument;
    }
    // These four take a value, and may follow other letters, as in -um.
    const size_t letter = argument.find_first_of("cmWX");
    if (argument.starts_with("--") || letter == std::string_view::npos) continue;
    const char option = argument[letter];
    if (option == 'c') break;
    argument.remove_prefix(letter + 1);
    if (argument.empty()) argument = next_argument(rest);
    if (option == 'm') return argument;
  }
  return {};
}

}  // namespace

void name_program(std::string_view executable, std::string_view command_line,
                  std::span<char> name) {
  std::string_view own = remapped(command_line, "__node:=");
  if (own.empty()) own = remapped(command_line, "__name:=");
  // Two cameras often differ only in their namespace.
  std::string_view space = own.empty() ? "" : remapped(command_line, "__ns:=");
  if (space.ends_with('/')) space.remove_suffix(1);
  if (space.size() + 1 + own.size() >= name.size()) space = {};
  if (own.empty() && is_python(executable)) own = python_script(command_line);
  if (own.empty()) own = executable;

  auto end = std::ranges::copy(space, name.begin()).out;
  if (!space.empty()) *end++ = '/';
  *std::copy_n(own.begin(), std::min(own.size(), name.size() - 1), end) = '\0';
}

void name_this_program(std::span<char> name) {
  std::array<char, 2048> bytes;
  const Fd file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  const ssize_t got = file ? read(file.get(), bytes.data(), bytes.size()) : 0;
  name_program(program_invocation_short_name,
               {bytes.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))}, name);
}

}  // namespace jetprof::ring
