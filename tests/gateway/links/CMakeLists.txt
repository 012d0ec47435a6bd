flyball_program(link_shell SOURCES link_shell.cc USES flyball_links flyball_allocations)
set_target_properties(link_shell PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)

flyball_test(links_test SOURCES *_test.cc USES flyball_links)
