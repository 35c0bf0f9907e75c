core_test_sources += files('disk_test.cc', 'network_test.cc', 'uring_options_test.cc')
