flyball_test(rig_test SOURCES *_test.cc USES flyball_rig flyball_allocations)
