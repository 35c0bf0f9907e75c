core_sources += files(
  'addresses.cc',
  'kafka_settings.cc',
  'loader.cc',
  'properties.cc',
  'reference.cc',
  'settings.cc',
  'table.cc',
  'text.cc',
  'units.cc',
  'values.cc',
)
