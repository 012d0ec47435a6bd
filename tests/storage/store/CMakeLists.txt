flyball_test(store_test SOURCES *.cc USES flyball_store)
