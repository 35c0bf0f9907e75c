gtest_dep = declare_dependency(dependencies: [dependency('gtest_main'), dependency('gmock')])

# Optimising GoogleTest's macros would take longer than the tests run.
test_options = ['optimization=0']

# Each folder adds to this: program name -> {'sources': ..., 'dependencies': ...}.
test_programs = {}
# The simulator and the folders of core that run on it share one program.
core_test_sources = []

subdir('sim')
subdir('support')
subdir('core/base')
subdir('core/buffer')
subdir('core/io')
subdir('core/record')
subdir('core/runtime')
subdir('core/settings')
subdir('storage')
subdir('net')
subdir('engine')
subdir('engine/metadata')
subdir('cluster')
subdir('broker')
subdir('library')
subdir('bench')
subdir('fuzz')

test_programs += {'core': {'sources': core_test_sources, 'dependencies': [support_dep]}}

foreach name, program : test_programs
  test(
    name,
    executable(
      name + '_test',
      program['sources'],
      dependencies: [gtest_dep, program['dependencies']],
      override_options: test_options,
    ),
    protocol: 'gtest',
    priority: name == 'engine' ? 1 : 0,  # The longest goes first.
    timeout: 900,
  )
endforeach
