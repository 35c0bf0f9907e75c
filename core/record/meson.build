core_sources += files(
  'batch_builder.cc',
  'batch_checker.cc',
  'batch_rewriter.cc',
  'batch_rules.cc',
  'codec.cc',
  'compressor.cc',
  'decompressor.cc',
  'record_reader.cc',
  'record_walker.cc',
  'stored_record.cc',
)
core_libraries += [
  dependency('liblz4'),
  dependency('libzstd'),
  dependency('snappy'),
  dependency('zlib'),
]
