engine_sources = []
subdir('metadata')
