#pragma once

#include <cstddef>
#include <vector>

#include "broker/handlers/exchange.h"
#include "core/io/extent.h"
#include "core/io/network.h"

namespace millrace {

/// Sends replies together, with the records that fill their gaps, and copies none of it.
class ReplySender {
 public:
  explicit ReplySender(Socket& socket) : socket_(socket) {}

  /// `exchange` must stay as it is until flush() has finished. Yields the size of its reply.
  size_t add(const Exchange& exchange);

  /// One send, unless ranges of files come in between.
  Task<Result<void>> flush();

  /// Of what has been added and not yet flushed.
  [[nodiscard]] size_t bytes_in_memory() const;

 private:
  struct FileRange {
    size_t parts_before;
    const Extent* extent;
  };

  void add_part(Bytes part);
  Task<Result<void>> send_all();

  Socket& socket_;
  std::vector<Bytes> parts_;
  std::vector<FileRange> files_;
};

}  // namespace millrace
