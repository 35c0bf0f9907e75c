#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "tests/library/fixture.h"

namespace millrace {
namespace {

/// Over sockets that block, and over those that do not.
class Sending : public Library, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    ASSERT_EQ(fcntl(ends[0], F_SETFL, GetParam()), 0);
    start({{"log.segment.bytes", "1MiB"}});
    fill(30, 100'000);
    start();
  }

  void TearDown() override {
    close(ends[0]);
    close(ends[1]);
  }

  [[nodiscard]] std::string stored(int64_t from, int64_t until) const {
    std::string bytes;
    for (; from < until; ++from) {
      bytes += bytes_of(log.read({.from = from, .max_bytes = 1}));
    }
    return bytes;
  }

  /// All that arrives while `send` runs.
  std::string received(const std::function<void()>& send) {
    std::future<std::string> bytes = std::async(std::launch::async, [this] {
      std::string all;
      std::array<char, 65'536> part{};
      for (ssize_t count = 0; (count = read(ends[1], part.data(), part.size())) > 0;) {
        all.append(part.data(), count);
      }
      return all;
    });
    send();
    shutdown(ends[0], SHUT_WR);
    return bytes.get();
  }

  std::array<int, 2> ends{};
};

INSTANTIATE_TEST_SUITE_P(, Sending, testing::Values(0, O_NONBLOCK));

TEST_P(Sending, OneCallSplicesARangeOverSegmentsAndOnIntoMemory) {
  ASSERT_TRUE(ok(log.append({.value = "in memory"})));
  const std::string bytes = received([&] {
    const Result sent = log.send({.from = 2}, ends[0]);
    EXPECT_TRUE(ok(sent));
    EXPECT_EQ(std::pair(sent.offset, sent.next), std::pair(2L, 31L));
    EXPECT_GT(statistic("read_splice_bytes"), 2'700'000U);
    EXPECT_EQ(sent.bytes, stored(2, 31).size());
  });
  EXPECT_TRUE(bytes == stored(2, 31));
  EXPECT_EQ(fcntl(ends[0], F_GETFL) & O_NONBLOCK, GetParam());
}

TEST_P(Sending, ItStopsAtItsLimitsAndLeavesTheSocketToItsCaller) {
  const std::string bytes = received([&] {
    EXPECT_EQ(log.send({.from = 1, .until = 25}, ends[0]).next, 25);
    EXPECT_EQ(log.send({.from = 3, .max_bytes = 1'550'000}, ends[0]).next, 18);
    EXPECT_EQ(log.send({.from = 7, .max_bytes = 1}, ends[0]).next, 8);
    EXPECT_EQ(log.send({.from = MILLRACE_END, .wait = 2ms}, ends[0]).bytes, 0U);
    Loan loan = log.read({.from = 11, .until = 14, .for_sending = true});
    EXPECT_EQ(loan.send(ends[0]).bytes, loan.bytes);
  });
  EXPECT_TRUE(bytes == stored(1, 25) + stored(3, 18) + stored(7, 8) + stored(11, 14));
}

TEST_P(Sending, AFullQueueLeavesTheLoanWithItsCaller) {
  queue = std::move(*Queue::make(1));
  const auto ignore = [](const Result&) {};
  ASSERT_TRUE(ok(log.measure(queue.then(ignore))));
  Loan loan = log.read({.until = 2, .for_sending = true});
  EXPECT_TRUE(refused(loan.send(ends[0], {}, queue.then(ignore)), MILLRACE_OVERLOADED, "queue"));
  EXPECT_TRUE(received([&] { EXPECT_TRUE(ok(loan.send(ends[0]))); }) == stored(0, 2));
}

TEST_P(Sending, AFileThatFailsHalfWayShutsTheSocketDown) {
  Loan loan = log.read({.until = 2, .for_sending = true});
  std::filesystem::resize_file(directory.path() + "/t-0/00000000000000000000.log", 20'000);
  EXPECT_TRUE(refused(loan.send(ends[0]), MILLRACE_IO, "splice"));
  EXPECT_EQ(::send(ends[0], "x", 1, MSG_NOSIGNAL), -1);
}

TEST_P(Sending, APeerThatHasGoneIsAnErrorAndNoSignal) {
  ASSERT_TRUE(ok(log.append({.value = "in memory"})));
  shutdown(ends[1], SHUT_RDWR);
  EXPECT_TRUE(refused(log.send({}, ends[0]), MILLRACE_SOCKET, "cannot send"));
  EXPECT_TRUE(refused(log.send({.from = 30}, ends[0]), MILLRACE_SOCKET, "cannot send"));
  EXPECT_TRUE(
      refused(log.send({}, queue.descriptor()), MILLRACE_INVALID_ARGUMENT, "stream socket"));
  EXPECT_TRUE(refused(log.read().send(-1), MILLRACE_INVALID_ARGUMENT, "stream socket"));
}

TEST_P(Sending, APeerThatDoesNotReadTimesOut) {
  const Result sent = log.send({.from = 5}, ends[0], 30ms);
  EXPECT_TRUE(refused(sent, MILLRACE_TIMED_OUT, "shut down"));
  EXPECT_EQ(sent.next, 5);
}

TEST_P(Sending, APeerThatDoesNotReadCannotHoldUpAClose) {
  int32_t code = MILLRACE_OK;
  ASSERT_TRUE(ok(log.send({}, ends[0], kForever,
                          queue.then([&code](const Result& sent) { code = sent.code; }))));
  ASSERT_TRUE(ok(engine.close()));
  ASSERT_EQ(queue.run(), 1U);
  EXPECT_EQ(code, MILLRACE_CLOSED);
}

}  // namespace
}  // namespace millrace
