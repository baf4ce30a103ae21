#pragma once

#include <span>
#include <string_view>

namespace jetprof::ring {

// Writes what people call the program into `name`, with a zero after it: a ROS node's name, or a
// Python script's or module's, or else `executable`. `command_line` is as in /proc/self/cmdline.
void name_program(std::string_view executable, std::string_view command_line, std::span<char> name);

// The same for this process. It uses no heap.
void name_this_program(std::span<char> name);

}  // namespace jetprof::ring
