#include "core/io/uring/pipe_pool.h"

#include <fcntl.h>

#include <array>

#include "core/io/descriptor_plan.h"

namespace millrace {
std::optional<Pipe> PipePool::take() {
  if (!idle_.empty()) {
    Pipe pipe = std::move(idle_.back());
    idle_.pop_back();
    return pipe;
  }
  std::array<int, 2> ends{};
  if (left_ == 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return std::nullopt;
  }
  --left_;
  ::fcntl(ends[0], F_SETPIPE_SZ, int{kPipeBytes});
  return Pipe{.read_end = Descriptor(ends[0]),
              .write_end = Descriptor(ends[1]),
              .capacity = static_cast<size_t>(::fcntl(ends[0], F_GETPIPE_SZ))};
}

void PipePool::give_back(Pipe pipe, bool is_empty) {
  if (is_empty && idle_.size() < kIdlePipesMax && pipe.capacity == kPipeBytes) {
    idle_.push_back(std::move(pipe));
  } else {
    ++left_;
  }
}

}  // namespace millrace
