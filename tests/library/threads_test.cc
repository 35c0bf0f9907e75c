#include <atomic>
#include <deque>

#include "tests/library/fixture.h"

namespace millrace {
namespace {

/// One thread's numbered appends to one partition, in one of the three ways. It stops after
/// `count`, or when the engine closes.
class Writer {
 public:
  Writer(const Partition& partition, int number, int count)
      : partition_(partition), number_(number), thread_([this, count] { run(count); }) {}

  [[nodiscard]] int acknowledged() const { return acknowledged_; }

  /// Once the engine is closed: each accepted append has had its one result, and is in the log in
  /// its order and at the offset that it was told.
  void check_against(const std::vector<std::string>& values) {
    join();
    queue_.run();
    ASSERT_EQ(acknowledged_, std::ssize(offsets_));
    EXPECT_TRUE(std::ranges::is_sorted(offsets_));
    for (size_t serial = 0; serial < offsets_.size(); ++serial) {
      ASSERT_EQ(values.at(offsets_[serial]), value(serial));
    }
  }

  void join() {
    if (thread_.joinable()) {
      thread_.join();
    }
  }

 private:
  /// Of many sizes, so that the ring wraps in every way.
  [[nodiscard]] std::string value(size_t serial) const {
    return std::to_string(number_) + '/' + std::to_string(serial) +
           std::string(serial * serial % 9001, '.');
  }

  void run(int count) {
    while (std::ssize(offsets_) < count) {
      const std::string text = value(offsets_.size());
      const auto note = [this, &offset = offsets_.emplace_back(-1)](const Result& result) {
        EXPECT_TRUE(ok(result));
        offset = result.offset;
        ++acknowledged_;
      };
      const int way = number_ % 3;
      const Result result = partition_.append({.value = text}, {},
                                              way == 0   ? Then()
                                              : way == 1 ? on_shard(note)
                                                         : queue_.then(note));
      if (!result) {
        offsets_.pop_back();
        if (result.code != MILLRACE_OVERLOADED) {
          EXPECT_TRUE(refused(result, MILLRACE_CLOSED, "closed"));
          return;
        }
        std::this_thread::sleep_for(1ms);
      } else if (way == 0) {
        note(result);
      }
      queue_.run();
    }
  }

  const Partition& partition_;
  const int number_;
  Queue queue_ = std::move(*Queue::make(64));
  std::deque<int64_t> offsets_;
  std::atomic<int> acknowledged_ = 0;
  std::thread thread_;
};

/// Follows a partition until the engine closes, with every other kind of call in between.
std::vector<std::string> follow(const Engine& engine, const Partition& partition) {
  std::vector<std::string> values;
  const auto is_fine = [](const Result& result) {
    EXPECT_TRUE(result || result.code == MILLRACE_CLOSED || result.code == MILLRACE_OVERLOADED)
        << result.message;
    return static_cast<bool>(result);
  };
  while (true) {
    const Loan loan = partition.read({.from = std::ssize(values), .wait = kForever});
    if (is_fine(loan)) {
      std::ranges::move(values_of(loan), std::back_inserter(values));
    } else if (loan.code != MILLRACE_OVERLOADED) {
      return values;
    }
    is_fine(partition.store_position("follower", std::ssize(values)));
    is_fine(engine.list_statistics([](const millrace_statistic&) {}));
    is_fine(engine.list_partitions("", 0, [](const millrace_partition_info&) {}));
  }
}

/// An engine with little memory, under calls from many threads.
class Crowd {
 public:
  static constexpr int kPartitions = 3;

  explicit Crowd(int appends_each) {
    EXPECT_TRUE(ok(engine_.create_topic("t", {.partitions = kPartitions})));
    for (int index = 0; index < kPartitions; ++index) {
      const Partition& added = partitions_.emplace_back(std::move(*engine_.partition("t", index)));
      followed_.push_back(
          std::async(std::launch::async, follow, std::cref(engine_), std::cref(added)));
    }
    for (int number = 0; number < 12; ++number) {
      writers_.emplace_back(partitions_[number / 4], number, appends_each);
    }
    churn_ = std::jthread([this] {
      while (engine_.create_topic("brief") && engine_.delete_topic("brief")) {
        std::this_thread::sleep_for(5ms);
      }
    });
  }

  void await_writers() { std::ranges::for_each(writers_, &Writer::join); }

  void await_progress(int appends) const {
    while (writers_[0].acknowledged() < appends) {
      std::this_thread::sleep_for(1ms);
    }
  }

  void close_and_check() {
    std::future<Result> rival = std::async(std::launch::async, &Engine::close, &engine_);
    EXPECT_TRUE(ok(engine_.close()));
    EXPECT_TRUE(ok(rival.get()));

    const Engine reopened = open_engine(directory_.path());
    for (int index = 0; index < kPartitions; ++index) {
      const std::vector<std::string> values = all_values(*reopened.partition("t", index));
      int acknowledged = 0;
      for (int number = 4 * index; number < 4 * (index + 1); ++number) {
        writers_[number].check_against(values);
        acknowledged += writers_[number].acknowledged();
      }
      EXPECT_EQ(std::ssize(values), acknowledged) << "a refused append must leave nothing";
      const std::vector<std::string> seen = followed_[index].get();
      EXPECT_TRUE(seen.size() <= values.size() &&
                  std::equal(seen.begin(), seen.end(), values.begin()));
    }
  }

 private:
  ScratchDirectory directory_;
  Engine engine_ = open_engine(directory_.path(), {{"memory", "16MiB"}});
  std::deque<Partition> partitions_;
  std::vector<std::future<std::vector<std::string>>> followed_;
  std::deque<Writer> writers_;
  std::jthread churn_;
};

TEST(Threads, ManyCallersOfTwoEnginesLoseNothingAndKeepTheirOrder) {
  Crowd one(250);
  Crowd other(250);
  one.await_writers();
  one.close_and_check();
  other.await_writers();
  other.close_and_check();
}

TEST(Threads, ACloseFinishesTheCallsInFlightAndRefusesTheRest) {
  for (const int progress : {0, 1, 3, 10}) {
    Crowd crowd(2000);
    crowd.await_progress(progress);
    crowd.close_and_check();
  }
}

TEST(Threads, TwoEnginesShareAQueueAndOnesShardCallsTheOther) {
  const ScratchDirectory directory;
  const Engine source = open_engine(directory.path("source"));
  const Engine mirror = open_engine(directory.path("mirror"));
  ASSERT_TRUE(ok(source.create_topic("t")) && ok(mirror.create_topic("t")));
  const Partition from = std::move(*source.partition("t", 0));
  const Partition to = std::move(*mirror.partition("t", 0));
  Queue queue = std::move(*Queue::make());
  int finished = 0;
  const auto count = [&finished](const Result& result) {
    EXPECT_TRUE(ok(result));
    ++finished;
  };
  const auto copy = [&](const Loan& loan) {
    EXPECT_TRUE(ok(to.append_batch(bytes_of(loan), {}, queue.then(count))));
  };
  for (int64_t offset = 0; offset < 50; ++offset) {
    ASSERT_TRUE(ok(from.read({.from = offset, .wait = kForever}, on_shard(copy))));
    ASSERT_TRUE(ok(from.append({.value = std::to_string(offset)}, {}, queue.then(count))));
    while (finished < 2 * (offset + 1)) {
      ASSERT_GT(queue.run(60s), 0U);
    }
  }
  EXPECT_EQ(all_values(to), all_values(from));
}

}  // namespace
}  // namespace millrace
