flyball_program(server_load SOURCES main.cc HEADERS api USES flyball_proto flyball_store)
set_target_properties(server_load PROPERTIES
  EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
