subdir('protocol')

# The library keeps its readers' positions with these too.
groups_dep = declare_dependency(
  dependencies: [protocol_dep, engine_dep],
  link_with: static_library(
    'groups',
    files(
      'group/coordinator.cc',
      'group/coordinator_members.cc',
      'group/coordinator_offsets.cc',
      'group/coordinators.cc',
      'group/coordinator_seats.cc',
      'group/group.cc',
      'group/group_memory.cc',
      'group/group_records.cc',
      'group/group_table.cc',
      'group/membership.cc',
      'group/membership_checks.cc',
      'group/membership_phases.cc',
      'group/offsets_log.cc',
      'group/topic_witness.cc',
    ),
    dependencies: [protocol_dep, engine_dep],
  ),
)

# A parent project gets the library alone.
if meson.is_subproject()
  subdir_done()
endif

broker_libraries = [groups_dep, dependency('cpp-httplib')]

broker_dep = declare_dependency(
  dependencies: broker_libraries,
  link_with: static_library(
    'broker',
    files(
      'auth/authenticator.cc',
      'auth/scram.cc',
      'handlers/alter_configs.cc',
      'handlers/api_versions.cc',
      'handlers/configs.cc',
      'handlers/consumer_group_heartbeat.cc',
      'handlers/create_partitions.cc',
      'handlers/create_topics.cc',
      'handlers/delete_records.cc',
      'handlers/delete_topics.cc',
      'handlers/describe_cluster.cc',
      'handlers/describe_configs.cc',
      'handlers/describe_log_dirs.cc',
      'handlers/errors.cc',
      'handlers/exchange.cc',
      'handlers/fetch.cc',
      'handlers/fetch_session.cc',
      'handlers/find_coordinator.cc',
      'handlers/group_admin.cc',
      'handlers/group_members.cc',
      'handlers/group_offsets.cc',
      'handlers/init_producer_id.cc',
      'handlers/late_sasl.cc',
      'handlers/list_offsets.cc',
      'handlers/metadata.cc',
      'handlers/nodes.cc',
      'handlers/offset_for_leader_epoch.cc',
      'handlers/produce.cc',
      'handlers/recent_batches.cc',
      'handlers/recent_refusals.cc',
      'handlers/replica_admin.cc',
      'handlers/users.cc',
      'metrics/bounded_http.cc',
      'metrics/counter_pages.cc',
      'metrics/exposition.cc',
      'metrics/metrics_server.cc',
      'metrics/monitor.cc',
      'metrics/pulse.cc',
      'metrics/survey.cc',
      'server/broker.cc',
      'server/connection.cc',
      'server/connection_limits.cc',
      'server/door.cc',
      'server/frame_reader.cc',
      'server/greeter.cc',
      'server/login.cc',
      'server/reply_sender.cc',
      'server/shard_server.cc',
    ),
    dependencies: broker_libraries,
  ),
)
