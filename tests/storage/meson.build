test_programs += {
  'storage': {
    'sources': files(
      'decisions_test.cc',
      'journal_test.cc',
      'options_test.cc',
      'segment_test.cc',
      'state_test.cc',
    ),
    'dependencies': [storage_dep, support_dep],
  },
}
