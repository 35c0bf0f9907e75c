#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/io/descriptor.h"

namespace millrace {

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
  size_t capacity = 0;
};

/// The pipes through which one shard splices. A connection holds one only while it sends a range.
class PipePool {
 public:
  explicit PipePool(size_t pipes_max) : left_(pipes_max) {}

  /// None while all are taken, or if the system has no more.
  std::optional<Pipe> take();

  void give_back(Pipe pipe, bool is_empty);

 private:
  size_t left_;
  std::vector<Pipe> idle_;
};

}  // namespace millrace
