load_sources = files(
  'embedded/engine_driver.cc',
  'embedded/thread_load.cc',
  'load/connection.cc',
  'load/consumer.cc',
  'load/cpu_time.cc',
  'load/dialer.cc',
  'load/driver.cc',
  'load/generator.cc',
  'load/histogram.cc',
  'load/ledger.cc',
  'load/logbook.cc',
  'load/produce_frame.cc',
  'load/producer.cc',
  'load/security.cc',
  'load/shard_load.cc',
  'load/topic.cc',
  'workload/batch_maker.cc',
  'workload/feed.cc',
  'workload/key_space.cc',
  'workload/payloads.cc',
  'workload/scenarios.cc',
  'workload/workload.cc',
)

rig_sources = files(
  'rig/benchmark.cc',
  'rig/child_process.cc',
  'rig/cpus.cc',
  'rig/device_probe.cc',
  'rig/disk_guard.cc',
  'rig/local_brokers.cc',
  'rig/meter.cc',
  'rig/ramp.cc',
  'rig/rig.cc',
  'rig/run.cc',
  'rig/scrape.cc',
  'rig/scratch.cc',
  'rig/target.cc',
  'rig/topic_files.cc',
  'rig/trial.cc',
  'rig/virtual_lan.cc',
  'rig/zookeeper.cc',
  'tune/advice.cc',
  'tune/evidence.cc',
  'tune/segments.cc',
  'tune/space.cc',
  'tune/tuner.cc',
  'tune/tuning_document.cc',
  'tune/tuning_json.cc',
  'tune/tuning_maps.cc',
)

report_sources = files(
  'page/page.cc',
  'report/bench_document.cc',
  'report/charts.cc',
  'report/comparison.cc',
  'report/csv.cc',
  'report/diagnosis.cc',
  'report/document.cc',
  'report/heat_map.cc',
  'report/host.cc',
  'report/json.cc',
  'report/json_parts.cc',
  'report/report.cc',
  'report/result_file.cc',
  'report/summary.cc',
  'report/text.cc',
)

chart_js = [get_option('chart_js'), get_option('chart_js_licence')]
foreach path : chart_js
  if not import('fs').is_file(path)
    error(path, 'is missing: install libjs-chart.js, or set -Dchart_js and -Dchart_js_licence')
  endif
endforeach

page_template = custom_target(
  'page_template',
  input: ['page/inline.py', 'page/page.html', 'page/page.css', 'page/page.js'] + chart_js,
  output: 'page_template.cc',
  command: [
    find_program('python3'),
    '@INPUT0@',
    '@OUTPUT@',
    '@INPUT1@',
    'STYLE=@INPUT2@',
    'SCRIPT=@INPUT3@',
    'CHART=@INPUT4@',
    'CHART_LICENCE=@INPUT5@',
  ],
)

bench_libraries = [broker_dep, dependency('cpp-httplib'), dependency('nlohmann_json')]

# Only the load has to be fast, and the rest builds sooner with less optimisation.
bench_parts = [static_library('load', load_sources, dependencies: bench_libraries)]
foreach name, sources : {'rig': rig_sources, 'report': report_sources + [page_template]}
  bench_parts += static_library(
    name,
    sources,
    dependencies: bench_libraries,
    override_options: ['optimization=1'],
  )
endforeach

bench_dep = declare_dependency(dependencies: bench_libraries + [front_dep], link_with: bench_parts)

if get_option('tests')
  subdir('micro')
  subdir('peers')
endif
