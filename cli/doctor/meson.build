doctor_library = static_library(
  'doctor',
  'checks.cc',
  'directory_checks.cc',
  'dpdk_checks.cc',
  'kernel_files.cc',
  'limit_checks.cc',
  'machine_checks.cc',
  'verdict.cc',
  'verdict_text.cc',
  'write_probe.cc',
  dependencies: core_dep.partial_dependency(compile_args: true, includes: true),
  override_options: ['optimization=0'],
)
