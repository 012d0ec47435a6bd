# The types of the API's messages, for mypy. The wheel generates its own (see setup.py).
file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/flyball/v1/*.proto)
set(types ${CMAKE_BINARY_DIR}/generated/python)
file(MAKE_DIRECTORY ${types})
add_custom_command(OUTPUT ${types}/flyball/v1/common_pb2.pyi DEPENDS ${protos}
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto --pyi_out=${types} ${protos})
add_custom_target(python_types ALL DEPENDS ${types}/flyball/v1/common_pb2.pyi)
