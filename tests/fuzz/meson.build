# The tests replay each corpus against the libraries as they are. scripts/fuzz has a build of its
# own, in which the fuzzer sees their branches too.
if cpp.get_id() != 'clang' or get_option('b_sanitize') in ['none', 'thread']
  subdir_done()
endif

fuzz_targets = [
  'batches',
  'checkpoints',
  'connections',
  'frames',
  'journal',
  'peers',
  'requests',
  'settings',
]

fuzz_sources = ['input.cc', 'main.cc', 'message_codecs.cc']
foreach target : fuzz_targets
  fuzz_sources += target + '.cc'
endforeach

fuzz_program = executable(
  'fuzz',
  fuzz_sources,
  cpp_args: '-fsanitize=fuzzer',
  link_args: '-fsanitize=fuzzer',
  dependencies: [broker_dep, sim_dep],
)

foreach target : fuzz_targets
  test(
    'fuzz ' + target,
    fuzz_program,
    args: ['-runs=0', meson.current_source_dir() / 'corpus' / target],
    env: {'MILLRACE_FUZZ_TARGET': target},
    timeout: 300,
  )
endforeach
