engine_sources = []
subdir('metadata')

engine_dep = declare_dependency(
  dependencies: core_dep,
  link_with: static_library('engine', engine_sources, dependencies: core_dep),
)
