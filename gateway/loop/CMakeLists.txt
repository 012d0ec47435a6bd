flyball_library(flyball_loop SOURCES *.cc USES flyball_links flyball_monitor)
