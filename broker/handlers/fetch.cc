#include <algorithm>
#include <chrono>

#include "broker/handlers/errors.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::FetchRequest;
using protocol::FetchResponse;

constexpr int16_t kFirstFetchWithStorageError = 6;
constexpr std::chrono::milliseconds kWaitMax = std::chrono::minutes(10);

size_t at_least_zero(int32_t bytes) {
  return static_cast<size_t>(std::max(bytes, 0));
}

/// Every reply has session id 0, which tells the client to name all its partitions each time.
/// Without transactions both isolation levels read up to the high watermark.
class Fetch final : public ExchangeOf<FetchRequest> {
 public:
  explicit Fetch(Scheduler& scheduler) : reads_(scheduler) {}

  Task<> start(Buffer /*frame*/) override {
    copy_names(request().topics);
    response_.clear();
    reads_.items.clear();
    set_limits();
    if (request().session_epoch != 0 && request().session_epoch != -1) {
      response_.error = KafkaError::kFetchSessionIdNotFound;
      co_return;
    }
    for (const FetchRequest::Topic& topic : request().topics) {
      plan_topic(topic);
    }
  }

  Task<Result<void>> finish() override {
    if (!reads_.items.empty()) {
      on_loan_ = true;
      co_await session().port.read(reads_);
      report_reads();
    }
    respond(response_, version());
    co_return Result<void>{};
  }

  void stop_waiting() override {
    if (on_loan_) {
      reads_.hurry();
    } else {
      reads_.deadline = Instant::min();
    }
  }

  Task<> release() override {
    if (on_loan_) {
      co_await session().port.release(reads_);
      on_loan_ = false;
    }
  }

 private:
  using Answer = FetchResponse::Topic::Partition;

  void set_limits() {
    const auto ceiling = static_cast<size_t>(session().settings.number(Setting::kFetchMaxBytes));
    reads_.bytes_max = std::min(at_least_zero(request().max_bytes), ceiling);
    reads_.bytes_min = std::min(at_least_zero(request().min_bytes), ceiling);
    const auto wait = std::min(std::chrono::milliseconds(request().max_wait_ms), kWaitMax);
    reads_.deadline = wait.count() > 0 ? session().shard.clock.now() + wait : Instant::min();
  }

  /// Each partition gets either an error in the response or the next item of `reads_`.
  void plan_topic(const FetchRequest::Topic& asked) {
    const Topic* topic = session().port.catalog().find(asked.name);
    FetchResponse::Topic& answers = response_.topics.add();
    answers.name = asked.name;
    for (const auto& partition : asked.partitions) {
      Answer& answer = answers.partitions.add();
      answer.index = partition.index;
      answer.error = check_partition(topic, partition.index, partition.leader_epoch);
      if (answer.error == KafkaError::kNone) {
        reads_.items.emplace_back(*topic, PartitionIndex{partition.index}, Offset{partition.offset},
                                  at_least_zero(partition.max_bytes));
      } else {
        reads_.deadline = Instant::min();
      }
    }
  }

  void report_reads() {
    auto read = reads_.items.cbegin();
    for (FetchResponse::Topic& topic : response_.topics) {
      for (Answer& answer : topic.partitions) {
        if (answer.error == KafkaError::kNone) {
          report(*read++, answer);
        }
      }
    }
  }

  void report(const Read& read, Answer& answer) {
    answer.high_watermark = read.high_watermark.value;
    answer.last_stable_offset = read.high_watermark.value;
    answer.log_start_offset = read.log_start.value;
    if (!read.error) {
      answer.records = lend(read.extents, read.bytes);
      return;
    }
    const KafkaError error = partition_error(read.error->code);
    answer.error = version() < kFirstFetchWithStorageError ? without_storage_error(error) : error;
  }

  FetchResponse response_;
  Reads reads_;
  bool on_loan_ = false;  ///< From Port::read() to the end of Port::release().
};

}  // namespace

constinit const Handler kFetchHandler{
    .api = FetchRequest::kApi,
    .flow = Flow::kAtItsTurn,
    .make = make_exchange<Fetch>,
};

}  // namespace millrace
