flyball_library(flyball_report SOURCES *.cc HEADERS api USES flyball_client)
target_compile_options(flyball_report PRIVATE -O1)
flyball_embed(flyball_report ReportFiles ${CMAKE_CURRENT_SOURCE_DIR} head.html)
