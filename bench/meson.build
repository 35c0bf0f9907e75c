bench_sources = files(
  'embedded/engine_driver.cc',
  'embedded/thread_load.cc',
  'load/connection.cc',
  'load/consumer.cc',
  'load/cpu_time.cc',
  'load/dialer.cc',
  'load/driver.cc',
  'load/generator.cc',
  'load/histogram.cc',
  'load/produce_frame.cc',
  'load/producer.cc',
  'load/sample_batch.cc',
  'load/shard_load.cc',
  'load/topic.cc',
  'load/workload.cc',
  'report/host.cc',
  'report/json.cc',
  'report/report.cc',
  'report/table.cc',
  'rig/benchmark.cc',
  'rig/child_process.cc',
  'rig/cpus.cc',
  'rig/disk_guard.cc',
  'rig/local_brokers.cc',
  'rig/scratch.cc',
  'rig/virtual_lan.cc',
  'rig/zookeeper.cc',
)

bench_dep = declare_dependency(
  dependencies: [protocol_dep, front_dep],
  link_with: static_library(
    'bench',
    bench_sources,
    dependencies: [protocol_dep, dependency('nlohmann_json')],
  ),
)

if get_option('tests')
  subdir('micro')
  subdir('peers')
endif
