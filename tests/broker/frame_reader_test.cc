#include "broker/server/frame_reader.h"

#include <string>
#include <vector>

#include "core/runtime/gate.h"
#include "tests/support/coroutine_test.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr char kProduceKey = 0;
constexpr char kMetadataKey = 3;
constexpr size_t kMemoryBytes = kMiB;

std::string length_prefix(size_t length) {
  const auto prefix = big_endian(static_cast<uint32_t>(length));
  return {reinterpret_cast<const char*>(&prefix), sizeof(prefix)};
}

/// A FrameReader on one end of a simulated connection, which delivers bytes in seeded pieces.
class FrameReaderTest : public testing::Test {
 public:
  FrameReaderTest() { runtime().block_on(connect()); }
  ~FrameReaderTest() override { runtime().block_on(disconnect()); }

  Runtime& runtime() { return simulation.runtime; }

  std::string request(char key, size_t length) {
    return std::string{'\0', key} + simulation.world.random().bytes(length - 2);
  }

  /// Both send in the background.
  void send(std::string bytes) { sending_.spawn(send_all(std::move(bytes))); }
  void send_frames(const std::vector<std::string>& requests) {
    std::string stream;
    for (const std::string& bytes : requests) {
      stream += length_prefix(bytes.size()) + bytes;
    }
    send(stream);
  }

  /// Leaves a read waiting, whose outcome lands in `pending`.
  Task<> start_reading() {
    reading_.spawn(read_pending());
    co_await shard_.scheduler.sleep_for(1s);
  }

  sim::Simulation simulation;
  RequestMemory memory{simulation.runtime.shard().scheduler, 16 * kMemoryBytes};
  std::unique_ptr<Socket> client;
  std::optional<FrameReader> reader;
  std::optional<Result<Frame>> pending;

 private:
  Task<> connect() {
    const Endpoint any{"127.0.0.1", 0};
    const auto listener = co_await shard_.network.listen(any, 1);
    const Endpoint bound = (*listener)->local();
    auto connected = co_await shard_.network.connect(bound);
    client = std::move(*connected);
    const auto accepted = co_await (*listener)->accept();
    server_ = shard_.network.adopt(*accepted);
    reader.emplace(shard_, *server_, memory, 8 * kMemoryBytes);
    (*listener)->shutdown();
  }

  Task<> disconnect() {
    client->shutdown();
    co_await sending_.drain();
    co_await reading_.drain();
  }

  Task<> send_all(std::string bytes) {
    const std::array<Bytes, 1> parts{as_bytes(bytes)};
    CO_EXPECT_OK(co_await client->send(parts, false));
  }

  Task<> read_pending() { pending = co_await reader->next(); }

  ShardContext& shard_ = simulation.runtime.shard();
  std::unique_ptr<Socket> server_;
  Gate sending_{shard_.scheduler};
  Gate reading_{shard_.scheduler};
};

CO_TEST_F(FrameReaderTest, FramesOfEverySizeArriveWholeAndStayIntactWhileHeld) {
  std::vector<std::string> requests;
  sim::SeededRandom random(3);
  for (int i = 0; i < 400; ++i) {
    const size_t edge = size_t{16} << random.below(15);
    const size_t length = random.one_in(2) ? edge - random.below(6) : random.between(10, edge);
    requests.push_back(test.request(kProduceKey, length));
  }
  test.send_frames(requests);

  std::vector<std::pair<Buffer, std::string_view>> held;
  for (const std::string& expected : requests) {
    const Result<Frame> frame = co_await test.reader->next();
    CO_ASSERT_OK(frame);
    EXPECT_TRUE(as_text(frame->bytes.bytes()) == expected);
    if (random.one_in(3)) {
      held.emplace_back(frame->bytes, expected);
    }
  }
  for (const auto& [bytes, expected] : held) {
    EXPECT_TRUE(as_text(bytes.bytes()) == expected);
  }
}

CO_TEST_F(FrameReaderTest, ALargeBlockGoesWithItsFrameAndAnIdleConnectionHoldsLittle) {
  test.send_frames({test.request(kProduceKey, 300 * kKiB), test.request(kMetadataKey, 20)});
  CO_EXPECT_OK(co_await test.reader->next());
  EXPECT_LE(shard.buffers.used(), 16 * kKiB);
  CO_EXPECT_OK(co_await test.reader->next());
  co_await test.start_reading();
  EXPECT_EQ(shard.buffers.used(), 4 * kKiB);
}

CO_TEST_F(FrameReaderTest, OnlyProduceAndLargeFramesWaitForMemoryAndGetNoLargeBlockMeanwhile) {
  test.send_frames({test.request(kMetadataKey, 20), test.request(kProduceKey, 20),
                    test.request(kMetadataKey, 70 * kKiB)});
  Semaphore::Permit for_small = co_await test.memory.arrived.acquire(kMemoryBytes);
  Semaphore::Permit for_large = co_await test.memory.unproven.acquire(kMemoryBytes);
  CO_EXPECT_OK(co_await test.reader->next());

  for (const size_t length : {size_t{20}, 70 * kKiB}) {
    co_await test.start_reading();
    EXPECT_FALSE(test.pending);
    EXPECT_LE(shard.buffers.used(), FrameReader::kStreamBlockBytes);
    (length < kKiB ? for_small : for_large) = {};
    co_await shard.scheduler.sleep_for(1s);
    EXPECT_EQ(test.pending.value()->bytes.size(), length);
    test.pending.reset();
  }
}

CO_TEST_F(FrameReaderTest, AFrameIsChargedForItsWholeBlockAndAfterAPromptOneToAnotherShare) {
  Semaphore::Permit most = co_await test.memory.prompt.acquire(3 * kMemoryBytes / 2 + 1);
  test.send_frames({test.request(kProduceKey, 300 * kKiB), test.request(kProduceKey, 200 * kKiB),
                    test.request(kProduceKey, 300 * kKiB)});
  CO_EXPECT_OK(co_await test.reader->next());
  CO_EXPECT_OK(co_await test.reader->next());
  co_await test.start_reading();
  EXPECT_FALSE(test.pending);
  most = {};
  co_await shard.scheduler.sleep_for(1s);
  EXPECT_THAT(test.pending.value(), IsOk());
  test.pending.reset();
}

CO_TEST_F(FrameReaderTest, AnUnknownKeyIsRefusedWithoutWaitingForMemory) {
  const Semaphore::Permit everything = co_await test.memory.unproven.acquire(kMemoryBytes);
  test.send(length_prefix(kMemoryBytes / 2) + test.request(99, 10));
  CO_EXPECT_THAT(co_await test.reader->next(), FailsWith(ErrorCode::kUnsupported, "key 99"));
}

CO_TEST_F(FrameReaderTest, ALengthBeyondTheSettingIsRefused) {
  test.send(length_prefix(8 * kMemoryBytes + 1));
  CO_EXPECT_THAT(co_await test.reader->next(),
                 FailsWith(ErrorCode::kTooLarge, "socket.request.max.bytes"));
  EXPECT_EQ(shard.buffers.used(), 4 * kKiB);
}

CO_TEST_F(FrameReaderTest, ALengthBeyondTheRequestMemoryIsRefused) {
  test.send(length_prefix(4 * kMemoryBytes - 3));
  CO_EXPECT_THAT(co_await test.reader->next(), FailsWith(ErrorCode::kTooLarge, "--memory"));
}

CO_TEST_F(FrameReaderTest, AStreamThatEndsInMidFrameGivesItsMemoryBack) {
  test.send(length_prefix(kMemoryBytes - 4) + test.request(kProduceKey, 64 * kKiB));
  co_await test.start_reading();
  EXPECT_THAT(test.reader->check_arrival(shard.clock.now() + FrameReader::kArrivalTimeMax),
              FailsWith(ErrorCode::kTimedOut, "to arrive"));
  test.client->shutdown();
  const Semaphore::Permit everything = co_await test.memory.unproven.acquire(kMemoryBytes);
  EXPECT_THAT(test.pending.value(), FailsWith(ErrorCode::kClosed));
}

}  // namespace
}  // namespace millrace
