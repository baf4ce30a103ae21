# Third-party libraries, each behind one target.

include(${CMAKE_CURRENT_LIST_DIR}/DepsFolder.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(tinyxml2 REQUIRED)
find_package(SQLite3)

function(jetprof_header_library name header package)
  find_path(JETPROF_${name}_INCLUDE_DIR ${header} HINTS ${ARGN})
  if(NOT JETPROF_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} was not found. Install ${package}, or run scripts/deps.")
  endif()
  add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(dep::${name} INTERFACE ${JETPROF_${name}_INCLUDE_DIR})
endfunction()

jetprof_header_library(boost boost/asio.hpp libboost-dev)
jetprof_header_library(protozero protozero/pbf_reader.hpp libprotozero-dev)
jetprof_header_library(cli11 CLI/CLI.hpp libcli11-dev)
jetprof_header_library(json nlohmann/json.hpp nlohmann-json3-dev)
include(${CMAKE_CURRENT_LIST_DIR}/CudaHeaders.cmake)

add_library(dep::fmt ALIAS fmt::fmt)
add_library(dep::tinyxml2 ALIAS tinyxml2::tinyxml2)
add_library(dep::sqlite INTERFACE IMPORTED GLOBAL)
if(SQLite3_FOUND)
  target_link_libraries(dep::sqlite INTERFACE SQLite::SQLite3)
  target_compile_definitions(dep::sqlite INTERFACE JETPROF_HAVE_SQLITE)
endif()
