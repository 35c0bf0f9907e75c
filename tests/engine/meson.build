test_programs += {
  'engine': {
    'sources': files(
      'adoption_test.cc',
      'append_test.cc',
      'crash_test.cc',
      'damage_test.cc',
      'directories_test.cc',
      'model.cc',
      'read_test.cc',
      'test_node.cc',
      'topics_test.cc',
      'workload.cc',
    ),
    'dependencies': [engine_dep, support_dep],
  },
}
