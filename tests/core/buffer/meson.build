core_test_sources += files('buffer_pool_test.cc')
