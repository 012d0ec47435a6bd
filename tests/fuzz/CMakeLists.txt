# `deploy/bootstrap fuzz` links these with libFuzzer. Otherwise they get a short seeded driver.
option(FLYBALL_LIBFUZZER "Link the fuzzers with clang's libFuzzer" OFF)
flyball_library(flyball_fuzz_driver SOURCES seeded_driver.cc)

function(flyball_fuzzer name)
  flyball_program(${name}_fuzzer SOURCES ${name}_fuzzer.cc ${ARGN})
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
  if(FLYBALL_LIBFUZZER)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name}_fuzzer PRIVATE flyball_fuzz_driver)
  endif()
endfunction()

flyball_fuzzer(log USES flyball_log_reader)
flyball_fuzzer(model_file HEADERS api USES flyball_proto)
flyball_fuzzer(request HEADERS api USES flyball_server)
flyball_fuzzer(rig_file USES flyball_sim)
flyball_fuzzer(serial_reply USES flyball_links)
