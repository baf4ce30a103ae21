add_library(test_support STATIC child.cpp files.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC jetprof_os Threads::Threads PRIVATE GTest::gtest)
set_source_files_properties(files.cpp PROPERTIES COMPILE_DEFINITIONS
  "JETPROF_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";JETPROF_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")
