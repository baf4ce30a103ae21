jetprof_library(platform USES os text PRIVATE dep::fmt dep::tinyxml2 Threads::Threads
                ${CMAKE_DL_LIBS})

# The board profiles are built in, so that a lone binary knows every board.
file(GLOB profiles CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} boards/*.xml)
set(entries "")
foreach(profile IN LISTS profiles)
  file(READ ${profile} xml)
  string(APPEND entries "{\"${profile}\", R\"xml(${xml})xml\"},\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
file(CONFIGURE OUTPUT built_in_boards.inc CONTENT "@entries@" @ONLY)
target_include_directories(jetprof_platform PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
