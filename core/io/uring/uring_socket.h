#pragma once

#include "core/base/metrics.h"
#include "core/buffer/buffer_pool.h"
#include "core/io/descriptor.h"
#include "core/io/network.h"
#include "core/io/uring/drive_queues.h"
#include "core/io/uring/pipe_pool.h"
#include "core/io/uring/ring.h"

namespace millrace {

/// The address that a socket is bound to.
Endpoint local_endpoint(int socket);

/// What one shard's sockets share.
struct SocketServices {
  Ring& ring;
  PipePool& pipes;
  DriveQueues& drives;
  Disk& disk;
  BufferPool& buffers;
  Metrics& metrics;
};

class UringFile;

class UringSocket final : public Socket {
 public:
  /// `socket` is connected, and non-blocking so that a slow reader never holds a splice worker.
  UringSocket(const SocketServices& services, Descriptor socket);

  Task<Result<size_t>> receive(MutableBytes into) override;
  Task<Result<void>> send(std::span<const Bytes> parts, bool more) override;
  Task<Result<void>> send_file(File& file, uint64_t position, size_t length) override;
  void shutdown() override;
  [[nodiscard]] Accepted release() override { return Accepted{socket_.release()}; }
  [[nodiscard]] Endpoint local() const override { return local_endpoint(socket_.get()); }
  [[nodiscard]] Endpoint peer() const override { return peer_; }

 private:
  Task<Result<void>> splice(const Pipe& pipe, const UringFile& file, uint64_t position,
                            size_t length);
  Task<Result<void>> drain(const Pipe& pipe, size_t length, bool more);
  Task<> until_ready(unsigned events);

  Ring& ring_;
  const SocketServices& services_;
  Descriptor socket_;
  Endpoint peer_;         ///< Kept, since the kernel forgets it on a reset.
  bool drained_ = false;  ///< Whether the last receive took all that had arrived.
};

}  // namespace millrace
