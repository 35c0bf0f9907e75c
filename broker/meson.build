subdir('protocol')

broker_libraries = [protocol_dep, engine_dep, dependency('cpp-httplib')]

broker_dep = declare_dependency(
  dependencies: broker_libraries,
  link_with: static_library(
    'broker',
    files(
      'group/coordinator.cc',
      'group/coordinators.cc',
      'group/group.cc',
      'group/group_records.cc',
      'group/membership.cc',
      'group/offsets_log.cc',
      'handlers/alter_configs.cc',
      'handlers/api_versions.cc',
      'handlers/configs.cc',
      'handlers/create_topics.cc',
      'handlers/delete_records.cc',
      'handlers/delete_topics.cc',
      'handlers/describe_configs.cc',
      'handlers/errors.cc',
      'handlers/exchange.cc',
      'handlers/fetch.cc',
      'handlers/find_coordinator.cc',
      'handlers/group_admin.cc',
      'handlers/group_members.cc',
      'handlers/group_offsets.cc',
      'handlers/init_producer_id.cc',
      'handlers/list_offsets.cc',
      'handlers/metadata.cc',
      'handlers/produce.cc',
      'metrics/metrics_server.cc',
      'server/broker.cc',
      'server/connection.cc',
      'server/frame_reader.cc',
      'server/reply_sender.cc',
      'server/shard_server.cc',
    ),
    dependencies: broker_libraries,
  ),
)
