test_programs += {
  'metadata': {
    'sources': files('metadata_store_test.cc'),
    'dependencies': [engine_dep, support_dep],
  },
}
