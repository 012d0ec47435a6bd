find_package(GTest CONFIG REQUIRED)
flyball_header_set(gtest HEADERS ${FLYBALL_COMMON_HEADERS} <gmock/gmock.h> <gtest/gtest.h>
  USES GTest::gmock OPTIONS -O0)

# Each folder with C++ tests or benchmarks declares its own executables.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_subdirectory(${folder})
  endif()
endforeach()
