flyball_test(routes_test SOURCES *.cc USES flyball_server)
# gRPC adds compiler options with which the tests' precompiled headers do not agree.
set_target_properties(routes_test PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
