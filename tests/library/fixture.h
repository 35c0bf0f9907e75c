#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <millrace/millrace.hpp>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/scratch_directory.h"

namespace millrace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr size_t kMiB = size_t{1024} * 1024;

inline testing::AssertionResult ok(const millrace_result& result) {
  if (result.code == MILLRACE_OK) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "code " << result.code << ": " << result.message;
}

/// Whether the call has failed so, and says that it wrote nothing.
inline testing::AssertionResult refused(const millrace_result& result, int32_t code,
                                        std::string_view words) {
  if (result.code == code && result.effect == MILLRACE_NOTHING_WRITTEN &&
      std::string_view(result.message).find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "code " << result.code << ", effect " << result.effect << ": " << result.message;
}

inline std::vector<std::string> values_of(const Loan& loan) {
  std::vector<std::string> values;
  EXPECT_TRUE(
      ok(loan.for_each([&](const Record& each) { values.emplace_back(each.value.text()); })));
  return values;
}

inline std::string bytes_of(const Loan& loan) {
  std::string bytes;
  for (const Bytes chunk : loan.chunks()) {
    bytes += chunk.text();
  }
  return bytes;
}

inline std::vector<std::string> all_values(const Partition& partition) {
  std::vector<std::string> values;
  for (int64_t from = MILLRACE_START;;) {
    const Loan loan = partition.read({.from = from});
    for (std::string& value : values_of(loan)) {
      values.push_back(std::move(value));
    }
    if (!loan || loan.next >= loan.end) {
      return values;
    }
    from = loan.next;
  }
}

inline Engine open_engine(const std::string& directory, const std::vector<Setting>& settings = {}) {
  OpenOptions options{
      .directory = directory,
      .settings = {
          {"shards", "2"}, {"journal.bytes", "8MiB"}, {"offsets.topic.num.partitions", "2"}}};
  options.settings.insert(options.settings.end(), settings.begin(), settings.end());
  Opened<Engine> opened = Engine::open(options);
  EXPECT_TRUE(ok(opened));
  return std::move(*opened);
}

/// An engine of two shards on real files, with a topic "t" of four partitions.
class Library : public testing::Test {
 protected:
  /// Also after an earlier start, whose engine it closes.
  void start(const std::vector<Setting>& settings = {}) {
    log = {};
    engine = {};
    engine = open_engine(directory.path(), settings);
    const Result created = engine.create_topic("t", {.partitions = 4});
    ASSERT_TRUE(created || created.code == MILLRACE_ALREADY_EXISTS) << created.message;
    log = partition(0);
  }

  [[nodiscard]] Partition partition(int32_t index, std::string_view topic = "t") const {
    Opened<Partition> opened = engine.partition(topic, index);
    EXPECT_TRUE(ok(opened));
    return std::move(*opened);
  }

  /// Appends batches of one record, each of which starts with its offset.
  std::vector<std::string> fill(size_t count, size_t bytes) {
    std::vector<std::string> values;
    for (size_t offset = 0; offset < count; ++offset) {
      values.push_back(std::to_string(offset));
      values.back().resize(bytes, static_cast<char>('a' + (offset % 26)));
      EXPECT_TRUE(ok(log.append({.value = values.back()})));
    }
    return values;
  }

  [[nodiscard]] uint64_t statistic(std::string_view name) const {
    uint64_t sum = 0;
    EXPECT_TRUE(ok(engine.list_statistics(
        [&](const millrace_statistic& each) { sum += each.name == name ? each.value : 0; })));
    return sum;
  }

  /// Keeps a shard in a callback until the returned promise is destroyed.
  [[nodiscard]] std::promise<void> stall(int32_t shard) const {
    std::promise<void> release;
    const auto arrived = std::make_shared<std::promise<void>>();
    const auto wait = [arrived, released = release.get_future().share()](const Result&) {
      arrived->set_value();
      released.wait();
    };
    EXPECT_TRUE(ok(engine.visit_shard(shard, on_shard(wait))));
    arrived->get_future().wait();
    return release;
  }

  void run_until(const std::function<bool()>& done) {
    while (!done()) {
      ASSERT_GT(queue.run(60s), 0U);
    }
  }

  ScratchDirectory directory;
  Queue queue = std::move(*Queue::make());
  Engine engine;
  Partition log;
};

}  // namespace millrace
