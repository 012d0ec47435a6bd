flyball_library(flyball_codegen SOURCES *.cc HEADERS eigen USES flyball_runtime)
flyball_embed(flyball_codegen CodegenFiles ${PROJECT_SOURCE_DIR}
  control/runtime/kernels/*.h control/codegen/templates/*.in)
