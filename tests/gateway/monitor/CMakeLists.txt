flyball_program(monitor_trials SOURCES monitor_trials.cc HEADERS api
  USES flyball_monitor flyball_proto flyball_sim)
set_target_properties(monitor_trials PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
