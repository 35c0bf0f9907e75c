engine_sources = files(
  'adoption/adoption.cc',
  'adoption/objections.cc',
  'adoption/offset_checkpoint.cc',
  'adoption/partition_check.cc',
  'api/engine.cc',
  'controller/controller.cc',
  'controller/folders.cc',
  'controller/placer.cc',
  'controller/producer_ids.cc',
  'controller/topic_record.cc',
  'controller/topic_store.cc',
  'directory/data_directory.cc',
  'directory/directories.cc',
  'directory/identity.cc',
  'partition/partition.cc',
  'shard/append_router.cc',
  'shard/read_router.cc',
  'shard/shard.cc',
  'start/recovery.cc',
  'start/report.cc',
)
subdir('metadata')

engine_dep = declare_dependency(
  dependencies: storage_dep,
  link_with: static_library('engine', engine_sources, dependencies: storage_dep),
)
