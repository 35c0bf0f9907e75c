core_sources = []
core_libraries = [dependency('fmt'), dependency('threads')]

subdir('base')
subdir('buffer')
subdir('runtime')
subdir('io')
subdir('record')
subdir('settings')

core_dep = declare_dependency(
  include_directories: root_include,
  dependencies: core_libraries,
  link_with: static_library(
    'core',
    core_sources,
    include_directories: root_include,
    dependencies: core_libraries,
  ),
)
