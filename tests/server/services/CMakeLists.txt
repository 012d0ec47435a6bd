flyball_test(routes_test SOURCES *.cc USES flyball_server)
