engine_sources += files(
  'file/file_metadata_store.cc',
  'file/metadata_image.cc',
  'zookeeper/zoo_client.cc',
  'zookeeper/zoo_connection.cc',
  'zookeeper/zoo_session.cc',
  'zookeeper/zoo_transaction.cc',
  'zookeeper/zoo_tree.cc',
  'zookeeper/zookeeper_service.cc',
)
zookeeper_dep = cpp.find_library('zookeeper_mt', has_headers: 'zookeeper/zookeeper.h')
