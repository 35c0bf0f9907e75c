project(
  'millrace',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'debug=false',
    'optimization=2',
    'unity=on',  # Most of a source's cost is in its headers.
    'unity_size=1000',
    'warning_level=2',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-fmacro-prefix-map=@0@/='.format(meson.project_build_root()),
  '-fvisibility=hidden',
  '-Wshadow',
  '-Wconversion',
  '-Wno-sign-conversion',
  '-Wno-missing-field-initializers',
  language: 'cpp',
)

# g++ takes an included source for a header, whose types must not be file-local.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')

root_include = include_directories('.')
version_argument = '-DMILLRACE_VERSION="@0@"'.format(meson.project_version())

# Each layer sees only the ones before it; tests/layers checks the #include lines.
subdir('core')
subdir('storage')
subdir('net')
subdir('engine')
subdir('broker')
subdir('library')

# The program looks for the module beside itself, or once installed among the libraries.
module_directory = get_option('prefix') / get_option('libdir') / 'millrace'
if dpdk_dep.found()
  shared_module(
    'millrace-dpdk',
    dpdk_sources,
    dependencies: [dpdk_dep, dependency('fmt'), dependency('threads')],
    install: true,
    install_dir: module_directory,
  )
endif

if meson.is_subproject()
  subdir_done()
endif

subdir('bench')
subdir('cli')

executable(
  'millrace',
  cli_sources,
  cpp_args: version_argument,
  dependencies: cli_libraries,
  build_rpath: '$ORIGIN:' + module_directory,
  install_rpath: module_directory,
  install: true,
)

if get_option('tests')
  subdir('examples')
  subdir('tests')
endif
