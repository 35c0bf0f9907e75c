#include <algorithm>
#include <chrono>

#include "broker/handlers/each_partition.h"
#include "broker/handlers/errors.h"
#include "broker/handlers/fetch_session.h"
#include "broker/handlers/handler.h"

namespace millrace {
namespace {

using protocol::FetchRequest;
using protocol::FetchResponse;

constexpr int16_t kFirstFetchWithStorageError = 6;
constexpr int32_t kOpeningEpoch = 0;
constexpr int32_t kSessionlessEpoch = -1;
constexpr std::chrono::milliseconds kWaitMax = std::chrono::minutes(10);

size_t at_least_zero(int32_t bytes) {
  return static_cast<size_t>(std::max(bytes, 0));
}

/// Without transactions both isolation levels read up to the high watermark.
class Fetch final : public ExchangeOf<FetchRequest> {
 public:
  explicit Fetch(Scheduler& scheduler) : reads_(scheduler) {}

  Task<> start(Buffer /*frame*/) override {
    copy_names(request().topics, request().forgotten_topics);
    set_limits();
    co_return;
  }

  Task<Result<void>> finish() override {
    response_.clear();
    reads_.items.clear();
    reads_.parked = nullptr;
    entries_.clear();
    if (request().session_epoch == kOpeningEpoch) {
      co_await open_session();
    } else if (request().session_epoch != kSessionlessEpoch) {
      co_await continue_session();
    } else {
      list_named();
      if (request().session_id != 0 && request().session_id == kept().id()) {
        co_await kept().close(session().port);
      }
    }
    for (WantedPartition* const entry : entries_) {
      plan(*entry);
    }
    if (!reads_.items.empty() || reads_.parked != nullptr) {
      on_loan_ = true;
      co_await session().port.read(reads_);
    }
    report_all();
    if (reads_.parked != nullptr) {
      requeue();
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

  [[nodiscard]] FetchSession& kept() const { return *session().fetch_session; }

  void list_named() {
    named_.clear();
    for (const FetchRequest::Topic& topic : request().topics) {
      for (const auto& asked : topic.partitions) {
        named_.push_back({.topic = topic.name, .asked = asked});
      }
    }
    for (WantedPartition& entry : named_) {
      entries_.push_back(&entry);
    }
  }

  /// A connection has one session, so opening another ends it. Where there is no room for one, the
  /// client is left to name all its partitions each time.
  Task<> open_session() {
    co_await kept().close(session().port);
    kept().open();
    if (kept().apply(request())) {
      list_due();
    } else {
      co_await kept().close(session().port);
      list_named();
    }
  }

  /// The session ends once it is empty, or has outgrown its room.
  Task<> continue_session() {
    response_.error = kept().check(request());
    if (response_.error != KafkaError::kNone) {
      co_return;
    }
    const bool fits = kept().apply(request());
    if (fits && !kept().empty()) {
      list_due();
      co_return;
    }
    co_await kept().close(session().port);
    if (fits) {
      list_named();
    } else {
      response_.error = KafkaError::kFetchSessionIdNotFound;
    }
  }

  void list_due() {
    response_.session_id = kept().id();
    reads_.parked = kept().empty() ? nullptr : &kept().parked();
    while (WantedPartition* const entry = kept().take_due()) {
      entries_.push_back(entry);
    }
  }

  [[nodiscard]] KafkaError check(const WantedPartition& entry, const Topic* topic) const {
    return check_leader(session().port.catalog(), topic, entry.asked.index,
                        std::max(entry.asked.leader_epoch, kNoEpoch.value));
  }

  /// Gives the entry either an error or the next item of `reads_`.
  void plan(WantedPartition& entry) {
    const auto& asked = entry.asked;
    const Topic* topic = session().port.catalog().find(entry.topic);
    entry.error = check(entry, topic);
    const bool readable = entry.error == KafkaError::kNone;
    if (entry.partition &&
        (!readable || entry.partition->key != topic->partitions[asked.index].key)) {
      kept().displace(entry);
    }
    if (!readable) {
      reads_.deadline = Instant::min();
      return;
    }
    Read& read = reads_.items.emplace_back(*topic, PartitionIndex{asked.index},
                                           Offset{asked.offset}, at_least_zero(asked.max_bytes));
    read.tag = &entry;
    read.deferrable = true;
    entry.partition = read.partition;
  }

  static WantedPartition& entry_of(const Read& read) {
    return *static_cast<WantedPartition*>(read.tag);
  }

  void report_all() {
    auto read = reads_.items.cbegin();
    for (WantedPartition* const entry : entries_) {
      if (entry->error == KafkaError::kNone) {
        report(*read++);
      } else {
        report_failure(*entry, entry->error);
      }
    }
    for (; read != reads_.items.cend(); ++read) {  // These had been parked.
      report(*read);
    }
  }

  /// While a read waited, or was parked, its partition may have got another leader, another epoch,
  /// or another replica on this node.
  [[nodiscard]] KafkaError check_again(const Read& read) const {
    const Catalog& catalog = session().port.catalog();
    if (!catalog.clustered) {
      return KafkaError::kNone;
    }
    const WantedPartition& entry = entry_of(read);
    const Topic* topic = catalog.find(entry.topic);
    const KafkaError error = check(entry, topic);
    const bool replaced = error == KafkaError::kNone &&
                          topic->partitions[entry.asked.index].key != read.partition.key;
    return replaced ? KafkaError::kNotLeaderOrFollower : error;
  }

  /// Leaves out a partition of which the client knows all there is.
  void report(const Read& read) {
    WantedPartition& entry = entry_of(read);
    entry.error = check_again(read);
    if (entry.error != KafkaError::kNone) {
      report_failure(entry, entry.error);
    } else if (read.error) {
      const KafkaError error = partition_error(read.error->code);
      report_failure(
          entry, version() < kFirstFetchWithStorageError ? without_storage_error(error) : error);
    } else if (read.bytes > 0 || read.high_watermark != entry.high_watermark ||
               read.log_start != entry.log_start) {
      entry.high_watermark = read.high_watermark;
      entry.log_start = read.log_start;
      Answer& answer = add_answer(entry);
      answer.high_watermark = read.high_watermark.value;
      answer.last_stable_offset = read.high_watermark.value;
      answer.log_start_offset = read.log_start.value;
      answer.records = lend(read.extents, read.bytes);
    }
  }

  void report_failure(WantedPartition& entry, KafkaError error) {
    entry.high_watermark = kNoOffset;  // So that the client hears of its recovery.
    add_answer(entry).error = error;
  }

  Answer& add_answer(const WantedPartition& entry) {
    auto& answers = entry_for(entry.topic, response_.topics).partitions;
    if (reads_.parked != nullptr && answers.size() == answers.capacity()) {
      count_elements(1);
    }
    Answer& answer = answers.add();
    answer.index = entry.asked.index;
    return answer;
  }

  /// Makes all that were not parked due again. Those for which the reply had no room go first.
  void requeue() {
    for (const bool served : {false, true}) {
      for (const Read& read : reads_.items) {
        WantedPartition& entry = entry_of(read);
        if (entry.error != KafkaError::kNone) {
          kept().displace(entry);
          kept().make_due(entry);
        } else if (!read.caught_up() && (read.bytes > 0) == served) {
          kept().make_due(entry);
        }
      }
    }
    for (WantedPartition* const entry : entries_) {
      if (entry->error != KafkaError::kNone) {
        kept().make_due(*entry);
      }
    }
  }

  std::vector<WantedPartition> named_;     ///< Without a session, these are the entries.
  std::vector<WantedPartition*> entries_;  ///< In the order in which they are served.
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
