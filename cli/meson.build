cli_sources = files(
  'bench/bench_actions.cc',
  'bench/commands.cc',
  'bench/flag_files.cc',
  'bench/flags.cc',
  'bench/outputs.cc',
  'bench/progress_line.cc',
  'bench/site.cc',
  'bench/trials.cc',
  'bench/tune_action.cc',
  'bench/workload_flags.cc',
  'client/client.cc',
  'client/cluster.cc',
  'client/connecting.cc',
  'client/consume.cc',
  'client/failures.cc',
  'client/flags.cc',
  'client/group.cc',
  'client/group_member.cc',
  'client/line_reader.cc',
  'client/position.cc',
  'client/produce.cc',
  'client/rdkafka.cc',
  'client/record_writer.cc',
  'client/report.cc',
  'client/topic.cc',
  'client/user.cc',
  'client/user_desk.cc',
  'doctor/command.cc',
  'inspect_command.cc',
  'inspect_json.cc',
  'inspect_text.cc',
  'main.cc',
  'output.cc',
  'serve.cc',
  'serve_command.cc',
  'stderr_log.cc',
)
cli_libraries = [
  bench_dep,
  broker_dep,
  dependency('CLI11'),
  dependency('nlohmann_json'),
  dependency('rdkafka', version: '>= 2.0'),
  dependency('spdlog'),
]

# After the other libraries, so that the linker keeps their optimised copies of inline functions.
subdir('doctor')
cli_libraries += declare_dependency(link_with: doctor_library)

# A sanitizer brings its own allocator.
if get_option('b_sanitize') == 'none'
  cli_libraries += dependency('jemalloc')
endif

configure_file(
  input: 'millrace.service.in',
  output: 'millrace.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  format: 'cmake@',
  install_dir: 'lib/systemd/system',
)
