flyball_test(loop_test SOURCES *_test.cc USES flyball_loop flyball_allocations)
