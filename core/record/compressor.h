#pragma once

#include <memory>
#include <vector>

#include "core/base/bytes.h"
#include "core/record/batch_header.h"

namespace millrace {

/// Compresses the records of one batch after another, a piece at a time, at the codec's default
/// level and framed as Kafka's clients expect. It keeps the codec's context between batches.
class Compressor {
 public:
  /// Where a piece stands in its stream. By default it is the whole.
  struct Place {
    bool first = true;  ///< Abandons a stream that was left unfinished.
    bool last = true;
  };

  /// For Codec::kNone, one that copies.
  static std::unique_ptr<Compressor> create(Codec codec);

  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  virtual ~Compressor() = default;

  /// Adds to the end of `output`. The work is done now, not saved up for a later piece.
  virtual void add(Bytes piece, Place place, std::vector<std::byte>& output) = 0;

 protected:
  Compressor() = default;
};

}  // namespace millrace
