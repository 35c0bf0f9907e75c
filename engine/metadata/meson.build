engine_sources += files('file/file_metadata_store.cc', 'file/metadata_image.cc')
