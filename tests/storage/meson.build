test_programs += {
  'storage': {
    'sources': files('journal_test.cc', 'options_test.cc', 'segment_test.cc', 'state_test.cc'),
    'dependencies': [storage_dep, support_dep],
  },
}
