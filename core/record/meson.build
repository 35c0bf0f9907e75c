core_sources += files(
  'batch_builder.cc',
  'batch_checker.cc',
  'codec.cc',
  'decompressor.cc',
  'record_walker.cc',
)
core_libraries += [
  dependency('liblz4'),
  dependency('libzstd'),
  dependency('snappy'),
  dependency('zlib'),
]
