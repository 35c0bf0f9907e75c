engine_sources = files(
  'api/engine.cc',
  'controller/controller.cc',
  'controller/producer_ids.cc',
  'controller/topic_record.cc',
  'metadata/data_directory.cc',
  'partition/partition.cc',
  'shard/append_router.cc',
  'shard/read_router.cc',
  'shard/shard.cc',
)
subdir('metadata')

engine_dep = declare_dependency(
  dependencies: storage_dep,
  link_with: static_library('engine', engine_sources, dependencies: storage_dep),
)
