#include "core/runtime/frame_pool.h"

#include <array>
#include <new>
#include <utility>

namespace millrace {
namespace {

// A recycled frame would hide a use after free from AddressSanitizer.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kRecycle = false;
#elif defined(__has_feature)
constexpr bool kRecycle = !__has_feature(address_sanitizer);
#else
constexpr bool kRecycle = true;
#endif

constexpr size_t kFrameStepBytes = 128;
constexpr size_t kSizeClasses = kRecycle ? 32 : 0;
constexpr size_t kKeptPerClassMax = 2048;

class FreeFrames {
 public:
  ~FreeFrames() {
    while (count_ > 0) {
      ::operator delete(pop());
    }
  }

  [[nodiscard]] size_t count() const { return count_; }

  void push(void* frame) {
    top_ = new (frame) Link{top_};
    ++count_;
  }

  void* pop() {
    --count_;
    return std::exchange(top_, top_->next);
  }

 private:
  struct Link {
    Link* next;
  };

  Link* top_ = nullptr;
  size_t count_ = 0;
};

// Only a cache of raw memory: shards that share a thread, as simulated ones do, may share it.
thread_local std::array<FreeFrames, kSizeClasses> free_frames;

}  // namespace

void* PooledFrame::operator new(size_t bytes) {
  const size_t size_class = bytes / kFrameStepBytes;
  if (size_class >= free_frames.size()) {
    return ::operator new(bytes);
  }
  FreeFrames& frames = free_frames[size_class];
  return frames.count() > 0 ? frames.pop() : ::operator new((size_class + 1) * kFrameStepBytes);
}

void PooledFrame::operator delete(void* frame, size_t bytes) {
  const size_t size_class = bytes / kFrameStepBytes;
  if (size_class < free_frames.size() && free_frames[size_class].count() < kKeptPerClassMax) {
    free_frames[size_class].push(frame);
  } else {
    ::operator delete(frame);
  }
}

}  // namespace millrace
