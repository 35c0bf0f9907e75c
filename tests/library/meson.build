# These see only the public headers and the shared library.
test_programs += {
  'library': {
    'sources': files(
      '../support/scratch_directory.cc',
      'append_test.cc',
      'engine_test.cc',
      'read_test.cc',
      'send_test.cc',
      'threads_test.cc',
    ),
    'dependencies': [millrace_dep, declare_dependency(include_directories: root_include)],
  },
}

executable(
  'embedded_node',
  'embedded_node.cc',
  dependencies: millrace_dep,
  override_options: test_options,
)
