core_test_sources += files('base_test.cc')
