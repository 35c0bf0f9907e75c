#include <filesystem>
#include <fstream>

#include "tests/library/fixture.h"

namespace millrace {
namespace {

using Loans = Library;

class Reading : public Library {
 protected:
  /// Three batches of three records, "0" to "8", at the times 1000, 1010 and so on.
  void start_with_nine() {
    start({{"log.retention.ms", "-1"}});
    const std::string digits = "012345678";
    for (int64_t first = 0; first < 9; first += 3) {
      std::vector<Record> records;
      for (int64_t offset = first; offset < first + 3; ++offset) {
        records.push_back({.value = Bytes(&digits[offset], 1), .timestamp = 1000 + (10 * offset)});
      }
      ASSERT_TRUE(ok(log.append_all(records)));
    }
  }

  /// The values, and after a colon where to go on.
  [[nodiscard]] std::string seen(const Range& range) const {
    const Loan loan = log.read(range);
    std::string text;
    for (const std::string& value : values_of(loan)) {
      text += value;
    }
    return text + ':' + std::to_string(loan.next);
  }

  void read_later(const Range& range) {
    ASSERT_TRUE(
        ok(log.read(range, queue.then([this](Loan loan) { loans.push_back(std::move(loan)); }))));
  }

  std::vector<Loan> loans;
};

TEST_F(Reading, ARangeIsExactToTheRecord) {
  start_with_nine();
  const std::string digits = "012345678";
  for (int64_t from = 0; from < 9; ++from) {
    for (int64_t until = from + 1; until <= 9; ++until) {
      EXPECT_EQ(seen({.from = from, .until = until}),
                digits.substr(from, until - from) + ':' + std::to_string(until));
    }
  }
  EXPECT_EQ(seen({.from = MILLRACE_START}), "012345678:9");
  EXPECT_EQ(seen({.from = MILLRACE_END}), ":9");
  EXPECT_EQ(seen({.from = 7, .until = 100}), "78:9");
  EXPECT_EQ(seen({.from = 4, .until = 2, .wait = kForever}), ":4");
  EXPECT_EQ(log.read({.from = 4, .until = 2}).end, 9);
  EXPECT_EQ(seen({.from = 7, .until = 9, .min_bytes = kMiB, .wait = kForever}), "78:9");
  EXPECT_EQ(seen({.from = 4, .max_bytes = 1}), "45:6");
  EXPECT_TRUE(refused(log.read({.from = -3}), MILLRACE_INVALID_ARGUMENT, "negative"));
}

TEST_F(Reading, ATimeFindsItsRecordOrTheEnd) {
  start_with_nine();
  EXPECT_EQ(seen({.since = 1041}), "5678:9");
  EXPECT_EQ(seen({.since = 2000}), ":9");
  const Result found = log.find(MILLRACE_FIND_TIME, 1041);
  EXPECT_EQ(std::pair(found.offset, found.timestamp), std::pair(5L, 1050L));
  const Result none = log.find(MILLRACE_FIND_TIME, 2000);
  EXPECT_EQ(std::pair(none.offset, none.timestamp), std::pair(9L, -1L));
  EXPECT_EQ(log.find(MILLRACE_FIND_LATEST_TIME).offset, 8);
  EXPECT_EQ(log.find(MILLRACE_FIND_EPOCH_END, log.locate().epoch).offset, 9);
  EXPECT_TRUE(refused(log.find(9), MILLRACE_INVALID_ARGUMENT, "MILLRACE_FIND"));
}

TEST_F(Reading, AVisitorCanStopAndIsToldWhereToGoOn) {
  start_with_nine();
  const Loan loan = log.read();
  EXPECT_EQ(loan.for_each([](const Record& each) { return each.offset < 4; }).next, 5);
  EXPECT_EQ(loan.for_each([](const Record&) {}).next, 9);
}

TEST_F(Reading, TrimmingMovesTheStartForGood) {
  start_with_nine();
  EXPECT_EQ(log.trim(4).start, 4);
  EXPECT_EQ(log.trim(MILLRACE_START).start, 4);
  EXPECT_TRUE(refused(log.trim(10), MILLRACE_OUT_OF_RANGE, "10"));
  start({{"log.retention.ms", "-1"}});
  EXPECT_EQ(seen({.from = MILLRACE_START}), "45678:9");
  for (const int64_t from : {3, 10}) {
    const Loan outside = log.read({.from = from});
    EXPECT_TRUE(refused(outside, MILLRACE_OUT_OF_RANGE, "outside 4 to 9"));
    EXPECT_EQ(std::pair(outside.start, outside.end), std::pair(4L, 9L));
    EXPECT_EQ(outside.for_each([](const Record&) {}).code, MILLRACE_OUT_OF_RANGE);
  }
  EXPECT_GT(log.measure().bytes, 0U);
  EXPECT_EQ(log.trim(MILLRACE_END).start, 9);
}

TEST_F(Reading, AWaitAtTheTailEndsWithEnoughRecordsOrWithItsTime) {
  start();
  EXPECT_EQ(seen({.wait = 5ms}), ":0");
  read_later({.from = MILLRACE_END, .wait = kForever});
  read_later({.min_bytes = 1000, .wait = kForever});
  ASSERT_TRUE(ok(log.measure()));  // Both have begun.
  ASSERT_TRUE(ok(log.append({.value = "small"})));
  run_until([&] { return !loans.empty(); });
  ASSERT_TRUE(ok(log.append({.value = std::string(1000, 'x')})));
  run_until([&] { return loans.size() == 2; });
  EXPECT_THAT(values_of(loans[0]), ElementsAre("small"));
  EXPECT_EQ(values_of(loans[1]).size(), 2U);
}

TEST_F(Reading, InterruptingEndsTheWaitsOfALabelOrAllAndSoDoesClosing) {
  start();
  for (const uint64_t label : {1, 2, 2, 3}) {
    read_later({.label = label, .wait = kForever});
  }
  ASSERT_TRUE(ok(partition(2).interrupt()));
  ASSERT_TRUE(ok(log.interrupt(2)));
  run_until([&] { return loans.size() == 2; });
  EXPECT_EQ(queue.run(10ms), 0U);
  ASSERT_TRUE(ok(log.interrupt()));
  run_until([&] { return loans.size() == 4; });
  EXPECT_TRUE(std::ranges::all_of(loans, [](const Loan& each) { return each && each.next == 0; }));

  read_later({.wait = kForever});
  ASSERT_TRUE(ok(engine.close()));
  ASSERT_EQ(queue.run(), 1U);
  EXPECT_EQ(loans.back().code, MILLRACE_CLOSED);
}

TEST_F(Reading, WaitsAreLimitedByTheMemory) {
  start({{"memory", "16MiB"}});
  for (int count = 0; count < 256; ++count) {
    read_later({.wait = kForever});
  }
  EXPECT_TRUE(refused(log.read({}, queue.then([](const Result&) {})), MILLRACE_OVERLOADED, "256"));
  ASSERT_TRUE(ok(log.interrupt()));
  run_until([&] { return loans.size() == 256; });
  read_later({});
}

TEST_F(Loans, OutliveTheirRecordsTheirTopicAndTheirEngine) {
  start();
  const std::vector<std::string> values = fill(20, 20'000);
  start();
  ASSERT_TRUE(ok(log.append({.value = "in memory"})));
  const Loan from_file = log.read({.until = 20});
  const Loan from_memory = log.read({.from = 20});
  Loan unsent = log.read({.for_sending = true});
  EXPECT_TRUE(refused(unsent.for_each([](const Record&) {}), MILLRACE_INVALID_ARGUMENT, "sending"));
  ASSERT_TRUE(ok(log.trim(MILLRACE_END)));
  ASSERT_TRUE(ok(engine.delete_topic("t")));
  start();
  fill(20, 20'001);
  EXPECT_TRUE(values_of(from_file) == values);
  EXPECT_THAT(values_of(from_memory), ElementsAre("in memory"));
  EXPECT_TRUE(refused(unsent.send(0), MILLRACE_CLOSED, "closed"));
}

TEST_F(Loans, TheTailIsLentWithoutACopy) {
  start();
  fill(1, 1000);
  const Loan one = log.read();
  const Loan other = log.read();
  EXPECT_EQ(one.chunks()[0].data, other.chunks()[0].data);
  EXPECT_EQ(bytes_of(one).size(), one.bytes);
}

/// A shard with 8 MiB, whose every read takes a buffer of 256 KiB.
class ScarceLoans : public Library {
 protected:
  /// Yields how many reads succeed while none is released.
  size_t borrow_until_refused() {
    fill(60, 200'000);
    std::vector<Loan> held;
    while (held.size() < 60 && (held.empty() || held.back())) {
      held.push_back(log.read({.from = std::ssize(held), .max_bytes = 1}));
    }
    EXPECT_TRUE(refused(held.back(), MILLRACE_OVERLOADED, "on loan"));
    EXPECT_TRUE(ok(log.append({.value = std::string(200'000, 'x')})));
    const size_t granted = held.size() - 1;
    held.clear();
    EXPECT_EQ(all_values(log).size(), 61U);
    return granted;
  }
};

TEST_F(ScarceLoans, AQuarterOfTheMemoryStopsReadsAndNotAppends) {
  start({{"memory", "16MiB"}, {"tail.cache.bytes", "0"}});
  EXPECT_EQ(borrow_until_refused(), 8U);
}

TEST_F(ScarceLoans, AFullTailCacheLeavesThemAnEighthAtLeast) {
  start({{"memory", "16MiB"}});
  EXPECT_THAT(borrow_until_refused(), testing::AllOf(testing::Ge(4U), testing::Le(8U)));
}

TEST_F(Loans, ADamagedBatchIsReportedAfterTheRecordsBeforeIt) {
  start();
  fill(3, 1000);
  start({{"scrub.bytes.per.second", "0"}});
  std::fstream segment(directory.path("t-0/00000000000000000000.log"));
  ASSERT_TRUE(segment.seekp(1600).put('!').flush());
  int visited = 0;
  const Result walked = log.read().for_each([&](const Record&) { ++visited; });
  EXPECT_TRUE(refused(walked, MILLRACE_CORRUPT, "offset 1 is damaged"));
  EXPECT_EQ(visited, 1);
  EXPECT_EQ(walked.next, 1);
}

}  // namespace
}  // namespace millrace
