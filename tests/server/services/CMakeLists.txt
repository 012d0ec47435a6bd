flyball_test(routes_test SOURCES *.cc HEADERS api USES flyball_server)
