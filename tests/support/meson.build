support_dep = declare_dependency(
  dependencies: [core_dep, sim_dep],
  link_with: static_library(
    'support',
    files('scratch_directory.cc'),
    dependencies: core_dep,
    cpp_args: test_arguments,
    override_options: test_options,
  ),
)
