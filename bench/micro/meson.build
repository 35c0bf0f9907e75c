benchmark(
  'core',
  executable('core_micro', 'core_micro.cc', dependencies: [core_dep, dependency('benchmark')]),
  timeout: 300,
)
