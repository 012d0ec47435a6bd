flyball_test(spool_test SOURCES *_test.cc USES flyball_spool)
