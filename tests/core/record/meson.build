test_programs += {
  'record': {
    'sources': files('batch_checker_test.cc', 'batch_rewriter_test.cc', 'record_walker_test.cc'),
    'dependencies': [core_dep, support_dep],
  },
}
