flyball_generate(messages ${PROJECT_SOURCE_DIR}/proto local FILES gateway)
flyball_generate(stubs ${PROJECT_SOURCE_DIR}/proto local GRPC FILES gateway)
add_library(flyball_local_generated STATIC ${messages} ${stubs})
target_link_libraries(flyball_local_generated PUBLIC flyball_generated)
target_compile_options(flyball_local_generated PRIVATE -O0 -w)
set_target_properties(flyball_local_generated PROPERTIES UNITY_BUILD ON)

flyball_library(flyball_local SOURCES *.cc HEADERS api USES flyball_proto flyball_local_generated)
