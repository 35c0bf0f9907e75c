core_sources += files('small_files.cc')
subdir('uring')
