set(generated ${CMAKE_BINARY_DIR}/generated)
set(stem ${generated}/local/gateway)
add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto --cpp_out=${generated} --grpc_out=${generated}
    --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${CMAKE_CURRENT_SOURCE_DIR}/gateway.proto
  DEPENDS gateway.proto)
add_library(flyball_local_generated STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
target_link_libraries(flyball_local_generated PUBLIC flyball_generated)
target_compile_options(flyball_local_generated PRIVATE -O0 -w)
set_target_properties(flyball_local_generated PROPERTIES UNITY_BUILD ON)

flyball_library(flyball_local SOURCES *.cc HEADERS api USES flyball_proto flyball_local_generated)
