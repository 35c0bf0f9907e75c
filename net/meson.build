net_sources = files(
  'dpdk/loader.cc',
  'hmac.cc',
  'link/link.cc',
  'link/link_steering.cc',
  'link/link_transport.cc',
  'link/stations.cc',
  'packet/courier.cc',
  'packet/packet.cc',
  'packet/station.cc',
  'pull/frame.cc',
  'pull/inflow.cc',
  'pull/outflow.cc',
  'pull/pull_session.cc',
  'pull/seal.cc',
  'tcp/handshake.cc',
  'tcp/message_reader.cc',
  'tcp/tcp_channel.cc',
  'tcp/tcp_transport.cc',
  'tls/tls_context.cc',
  'tls/tls_session.cc',
  'tls/tls_socket.cc',
)
net_libraries = [core_dep, dependency('dl'), dependency('libcrypto'), dependency('libssl')]

net_dep = declare_dependency(
  dependencies: net_libraries,
  link_with: static_library('net', net_sources, dependencies: net_libraries),
)

# Nothing else sees DPDK, or the flags that it asks for.
dpdk_dep = dependency('libdpdk', include_type: 'system', required: get_option('dpdk'))
dpdk_sources = files('dpdk/driver.cc', 'dpdk/port.cc', 'dpdk/queue.cc', 'dpdk/steering.cc')
