find_package(OpenSSL REQUIRED)

flyball_library(flyball_base SOURCES *.cc USES OpenSSL::SSL)

add_subdirectory(http)
