# The interface only ever grows, so this never changes.
soversion = '1'

front_library = static_library(
  'front',
  files(
    'api/appends.cc',
    'api/boundary.cc',
    'api/engines.cc',
    'api/partitions.cc',
    'api/reads.cc',
    'api/topics.cc',
    'appender.cc',
    'bulletin.cc',
    'byte_ring.cc',
    'completion.cc',
    'completion_queue.cc',
    'desk.cc',
    'doorbell.cc',
    'home.cc',
    'lender.cc',
    'loan.cc',
    'lookups.cc',
    'node.cc',
    'outcome.cc',
    'positions.cc',
    'sending.cc',
    'topic_admin.cc',
    'waves.cc',
  ),
  cpp_args: version_argument,
  dependencies: groups_dep,
)

# For the program, which has the other layers anyway.
front_dep = declare_dependency(link_with: front_library, dependencies: groups_dep)

shared_millrace = shared_library(
  'millrace',
  link_whole: front_library,
  dependencies: groups_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libmillrace.map',
  link_depends: 'libmillrace.map',
  soversion: soversion,
  version: soversion + '.0.0',
  build_rpath: '$ORIGIN/..',  # For the DPDK module.
  install_rpath: '$ORIGIN/millrace',
  install: true,
)

static_millrace = static_library(
  'millrace',
  link_whole: front_library,
  dependencies: groups_dep,
  install: true,
)

millrace_dep = declare_dependency(
  link_with: shared_millrace,
  include_directories: 'include',
  version: meson.project_version(),
)
meson.override_dependency('millrace', millrace_dep)

install_headers('include/millrace/millrace.h', 'include/millrace/millrace.hpp', subdir: 'millrace')

# Flags and not packages, so that a user of the shared library needs none of their headers.
import('pkgconfig').generate(
  name: 'millrace',
  description: 'A partitioned, replicated log engine',
  libraries: ['-L${libdir}', '-lmillrace'],
  libraries_private: [
    '-lssl',
    '-lcrypto',
    '-lfmt',
    '-lisal',
    '-llz4',
    '-lsnappy',
    '-luring',
    '-lxxhash',
    '-lz',
    '-lzookeeper_mt',
    '-lzstd',
    '-lstdc++',
    '-lm',
    '-pthread',
  ],
)

headers_from_libraries = run_command(
  ['realpath', '--canonicalize-missing', '--no-symlinks'],
  '--relative-to=' + get_option('prefix') / get_option('libdir'),
  get_option('prefix') / get_option('includedir'),
  check: true,
).stdout().strip()

foreach name : ['millrace-config.cmake', 'millrace-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'HEADERS': headers_from_libraries,
      'SOVERSION': soversion,
      'VERSION': meson.project_version(),
    },
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/millrace',
  )
endforeach
