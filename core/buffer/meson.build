core_sources += files('buffer_pool.cc')
