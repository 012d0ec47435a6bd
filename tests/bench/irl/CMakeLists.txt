flyball_program(irl_solve SOURCES main.cc HEADERS eigen USES flyball_learning)
set_target_properties(irl_solve PROPERTIES
  EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
