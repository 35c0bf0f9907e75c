#pragma once

#include <cstddef>

namespace millrace {

/// A base for coroutine promises: their frames are recycled by the thread that frees them.
struct PooledFrame {
  static void* operator new(size_t bytes);
  static void operator delete(void* frame, size_t bytes);
};

}  // namespace millrace
