core_sources += files('assert.cc', 'columns.cc', 'crc32c.cc', 'escaping.cc', 'logger.cc', 'result.cc', 'uuid.cc')
core_libraries += dependency('libisal')
