cli_sources = files(
  'bench_command.cc',
  'bench_flags.cc',
  'inspect_command.cc',
  'inspect_json.cc',
  'inspect_text.cc',
  'main.cc',
  'serve.cc',
  'serve_command.cc',
  'stderr_log.cc',
)
cli_libraries = [bench_dep, broker_dep, dependency('CLI11'), dependency('nlohmann_json'), dependency('spdlog')]

# A sanitizer brings its own allocator.
if get_option('b_sanitize') == 'none'
  cli_libraries += dependency('jemalloc')
endif
