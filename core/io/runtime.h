#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "core/io/shard_context.h"
#include "core/runtime/task.h"

namespace millrace {

/// A set of running shards, as seen from a thread that is not one of them.
class Runtime {
 public:
  /// Every task must have finished.
  virtual ~Runtime() = default;

  [[nodiscard]] virtual Shards shards() const = 0;

  /// Runs `task` on shard 0, and blocks until it has finished. One caller at a time.
  template <class T>
  T block_on(Task<T> task) {
    if constexpr (std::is_void_v<T>) {
      run(std::move(task));
    } else {
      std::optional<T> result;
      run(keep(std::move(task), result));
      return std::move(*result);
    }
  }

  /// Memory and files belong to a shard, so what holds them is destroyed on shard 0.
  template <class T>
  void destroy(std::unique_ptr<T> owned) {
    run(drop(std::move(owned)));
  }

 private:
  virtual void run(Task<> task) = 0;

  template <class T>
  static Task<> keep(Task<T> task, std::optional<T>& result) {
    T value = co_await task;
    result.emplace(std::move(value));
  }

  template <class T>
  static Task<> drop(std::unique_ptr<T> owned) {
    owned.reset();
    co_return;
  }
};

}  // namespace millrace
