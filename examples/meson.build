# Against an installed library, CMakeLists.txt or pkg-config builds the same.
add_languages('c', native: false)

executable('hello', 'hello.cc', dependencies: millrace_dep)
executable(
  'hello_c',
  'hello.c',
  dependencies: millrace_dep,
  override_options: ['c_std=c11', 'unity=off'],
)
executable(
  'redis_streams',
  files('redis_streams/commands.cc', 'redis_streams/server.cc', 'redis_streams/streams.cc'),
  dependencies: millrace_dep,
)
