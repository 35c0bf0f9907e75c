test_programs += {
  'protocol': {
    'sources': files('protocol_test.cc'),
    'dependencies': [protocol_dep, support_dep],
  },
  'server': {
    'sources': files('frame_reader_test.cc'),
    'dependencies': [broker_dep, support_dep],
  },
  'broker': {
    'sources': files(
      'broker_fixture.cc',
      'batches_test.cc',
      'client.cc',
      'cluster_test.cc',
      'cluster_fixture.cc',
      'configs_test.cc',
      'connection_test.cc',
      'delete_records_test.cc',
      'failover_groups_test.cc',
      'failover_test.cc',
      'fetch_session_test.cc',
      'group_records_test.cc',
      'group_table_test.cc',
      'groups_test.cc',
      'membership_test.cc',
      'records_test.cc',
      'topic_rules_test.cc',
      'topic_witness_test.cc',
      'topics_test.cc',
    ),
    'dependencies': [broker_dep, support_dep],
  },
}
