add_subdirectory(links)
add_subdirectory(sim)
add_subdirectory(monitor)
add_subdirectory(loop)

flyball_program(flyball-gateway SOURCES *.cc device/*.cc run/*.cc service/*.cc
  HEADERS api USES flyball_local flyball_loop flyball_spool)
# What must be fast is in loop/ and links/, so the rest is compiled for a quick build.
target_compile_options(flyball-gateway PRIVATE -O1)
