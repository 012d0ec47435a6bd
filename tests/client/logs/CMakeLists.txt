flyball_test(logs_test SOURCES *_test.cc USES flyball_log_reader)
