#pragma once

#include <cstddef>
#include <vector>

#include "core/base/result.h"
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
  Result<Pipe> take();

  /// `pipe` must be empty.
  void give_back(Pipe pipe);

 private:
  std::vector<Pipe> idle_;
};

}  // namespace millrace
