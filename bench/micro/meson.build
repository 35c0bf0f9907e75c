benchmark(
  'micro',
  executable(
    'micro',
    files('core_micro.cc', 'protocol_micro.cc', 'shards_micro.cc', 'storage_micro.cc'),
    dependencies: [protocol_dep, storage_dep, dependency('benchmark')],
  ),
  timeout: 300,
)

executable(
  'link_micro',
  'link_micro.cc',
  dependencies: [bench_dep, net_dep, dependency('CLI11')],
  build_rpath: '$ORIGIN/../..',
)
