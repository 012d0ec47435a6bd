flyball_library(flyball_cli SOURCES cli/*.cc USES flyball_rig protobuf::libprotobuf)
# Reading the command line takes no time, and CLI11 compiles in half the time without optimisation.
set_source_files_properties(cli/dispatch.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

flyball_program(flyball SOURCES main.cc commands/*.cc HEADERS grpc USES flyball_cli flyball_runtime)
