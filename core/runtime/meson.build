core_sources += files('frame_pool.cc', 'gate.cc', 'mesh.cc', 'scheduler.cc', 'semaphore.cc')
