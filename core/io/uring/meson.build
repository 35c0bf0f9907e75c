core_sources += files(
  'blocking_calls.cc',
  'pipe_pool.cc',
  'polling_check.cc',
  'reactor.cc',
  'ring.cc',
  'uring_disk.cc',
  'uring_file.cc',
  'uring_network.cc',
  'uring_probe.cc',
  'uring_runtime.cc',
  'uring_socket.cc',
)
core_libraries += dependency('liburing', version: '>= 2.3')
