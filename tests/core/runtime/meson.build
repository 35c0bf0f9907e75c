core_test_sources += files('coroutines_test.cc', 'shards_test.cc')
