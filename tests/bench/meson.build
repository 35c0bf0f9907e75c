test_programs += {
  'bench': {
    'sources': files('load_test.cc', 'report_test.cc', 'tune_test.cc', 'workload_test.cc'),
    'dependencies': [bench_dep, support_dep, dependency('nlohmann_json')],
  },
}
