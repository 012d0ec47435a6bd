flyball_library(flyball_monitor SOURCES *.cc USES flyball_runtime)
