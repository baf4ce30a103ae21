#include "ring/program_name.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <string>

namespace jetprof::ring {
namespace {

TEST(ProgramName, IsTheNodeOrTheScriptOrElseTheExecutable) {
  for (auto [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {"camera --fast a.py ", "camera"},
           {"python3.10 -u -X faulthandler -Wignore /opt/detect.py -m x ", "detect.py"},
           {"python -um pkg.track ", "pkg.track"},
           {"python -mpkg.track ", "pkg.track"},
           {"python app/ ", "app"},
           {"python3 -c pass a.py ", "python3"},
           {"python3 - a.py ", "python3"},
           {"python3 -m ", "python3"},
           {"python3 /cut/sho", "python3"},
           {"pythonic a.py ", "pythonic"},
           {"python3 /lib/node --ros-args -r __node:=yolo -r __ns:=/ ", "yolo"},
           {"container --ros-args -r __ns:=/left -r __node:=camera ", "/left/camera"},
           {"container -r __ns:=/a/very/long/name -r __node:=camera ", "camera"},
           {"nodelet __name:=rectify __log:=x ", "rectify"},
           {"python a_script_with_a_long_name.py ", "a_script_with_a"}}) {
    const std::string executable = line.substr(0, line.find(' '));
    std::ranges::replace(line, ' ', '\0');
    std::array<char, 16> name{};
    name_program(executable, line, name);
    EXPECT_EQ(name.data(), expected);
  }
}

}  // namespace
}  // namespace jetprof::ring
