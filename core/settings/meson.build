core_sources += files(
  'addresses.cc',
  'kafka_settings.cc',
  'listeners.cc',
  'loader.cc',
  'properties.cc',
  'reference.cc',
  'security.cc',
  'settings.cc',
  'table.cc',
  'text.cc',
  'units.cc',
  'values.cc',
)
