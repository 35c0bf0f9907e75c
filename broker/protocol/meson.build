messages = custom_target(
  'messages',
  input: ['generate.py', 'messages.schema'],
  output: ['messages.h', 'messages.cc'],
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)

protocol_dep = declare_dependency(
  sources: messages[0],
  dependencies: core_dep,
  link_with: static_library(
    'protocol',
    messages,
    files('frames.cc', 'kafka_error.cc', 'reader.cc', 'writer.cc'),
    dependencies: core_dep,
  ),
)
