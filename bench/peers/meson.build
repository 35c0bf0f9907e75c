executable('callers', 'callers.cc', dependencies: [millrace_dep, dependency('rocksdb')])
