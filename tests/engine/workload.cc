#include "tests/engine/workload.h"

#include <array>
#include <deque>

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr size_t kRequestsInFlightMax = 5;

using PartitionName = std::pair<Uuid, int32_t>;

}  // namespace

Result<void> Workload::run() {
  for (const char* const name : {"first", "second"}) {
    node_.run(0, create(node_.front(), name));
  }
  const auto some_shard = [&] { return random_.below(node_.shard_count()); };
  producers_ = random_.between(1, 3);
  for (size_t count = 0; count < producers_; ++count) {
    const size_t writer = some_shard();
    const size_t reader = some_shard();
    node_.spawn(writer, produce(node_.front(writer)));
    node_.spawn(reader, consume(node_.front(reader)));
  }
  const size_t shard = some_shard();
  node_.spawn(shard, administer(node_.front(shard)));
  node_.drain();
  return outcome_;
}

Task<> Workload::create(const Front& front, std::string name) {
  if (front.port.catalog().find(name) != nullptr) {
    co_return;
  }
  TopicSpec spec;
  spec.name = name;
  spec.partition_count = static_cast<int32_t>(random_.between(1, 3));
  spec.overrides["durability"] = random_.one_in(3) ? "write" : "fsync";
  spec.overrides["segment.bytes"] = std::to_string(kKiB << random_.between(2, 11));
  spec.overrides["cleanup.policy"] =
      std::array{"delete", "delete", "compact", "compact,delete"}[random_.below(4)];
  spec.overrides["min.cleanable.dirty.ratio"] = "0.2";
  if (spec.overrides["cleanup.policy"] != "compact" && random_.one_in(3)) {
    spec.overrides["retention.bytes"] = std::to_string(random_.below(100 * kKiB));
  }
  model_.creating(name);
  const auto topic = co_await front.port.create_topic(spec, false);
  if (topic) {
    model_.created(**topic);
  } else {
    check_error(topic.error());
  }
}

Task<> Workload::administer(const Front& front) {
  const std::string name = "second";
  for (uint64_t rounds = random_.below(3); rounds > 0; --rounds) {
    const Duration life = random_.between(0ms, 20ms);
    co_await front.shard.scheduler.sleep_for(life);
    const Topic* const topic = front.port.catalog().find(name);
    if (topic == nullptr || !model_.knows(topic->id)) {
      co_return;
    }
    const Uuid id = topic->id;
    model_.deleting(id);
    const auto deleted = co_await front.port.delete_topic(id);
    if (!deleted) {
      check_error(deleted.error());
      co_return;
    }
    model_.deleted(id);
    co_await create(front, name);
  }
}

Task<> Workload::produce(const Front& front) {
  const auto id = co_await front.port.new_producer_id();
  id ? check(model_.issued(*id)) : check_error(id.error());
  const bool idempotent = random_.one_in(2);
  std::map<PartitionName, int32_t> sequences;
  std::deque<Gate> in_flight;  // One for each request, since a client hears its answers in order.
  for (uint64_t requests = random_.between(5, 30); id && requests > 0; --requests) {
    co_await pause(front);
    if (in_flight.size() == kRequestsInFlightMax) {
      co_await in_flight.front().drain();
      in_flight.pop_front();
    }
    if (node_.files.failures() > 0) {
      break;  // Or more batches would be unanswered than a log remembers.
    }
    std::vector<Write> writes;
    for (const Fetch::Item& item : some_partitions(front)) {
      BatchShape shape = some_shape();
      if (item.topic->settings.compacts()) {
        shape.records = 1;
        shape.key = std::to_string(random_.below(5));
      }
      if (idempotent) {
        int32_t& next = sequences[{item.topic->id, item.partition}];
        shape.producer = *id;
        shape.sequence = std::exchange(next, next + shape.records);
      }
      writes.push_back({item.topic, item.partition, make_batch(random_, shape)});
      model_.sending(writes.back(), *id, shape.key);
    }
    auto appends = co_await front.submit(writes);
    in_flight.emplace_back(front.shard.scheduler)
        .spawn(await_answers(std::move(writes), std::move(appends)));
  }
  for (Gate& request : in_flight) {
    co_await request.drain();
  }
  --producers_;
}

Task<> Workload::await_answers(std::vector<Write> writes, std::unique_ptr<Appends> appends) {
  const auto answers = co_await Front::finish(std::move(appends));
  for (size_t item = 0; item < writes.size(); ++item) {
    if (answers[item]) {
      check(model_.acknowledged(writes[item], *answers[item]));
    } else {
      check_error(answers[item].error(), writes[item].topic->id);
    }
  }
}

Task<> Workload::consume(const Front& front) {
  std::map<PartitionName, Offset> ends;
  while (producers_ > 0) {
    co_await pause(front);
    Fetch fetch;
    fetch.items = some_partitions(front);
    for (Fetch::Item& item : fetch.items) {
      const Offset end = ends[{item.topic->id, item.partition}];
      item.offset =
          random_.one_in(2) ? end : Offset{static_cast<int64_t>(random_.below(end.value + 1))};
      item.bytes_max = random_.below(100 * kKiB);
    }
    fetch.bytes_max = random_.below(200 * kKiB);
    fetch.bytes_min = random_.below(3) * kKiB;
    fetch.wait = random_.between(0ms, 5ms);
    fetch.loan = random_.between(0ms, 3ms);
    const auto results = co_await front.read(fetch);
    for (size_t index = 0; index < results.size(); ++index) {
      const Fetch::Item& item = fetch.items[index];
      const Fetched& fetched = results[index];
      Offset& end = ends[{item.topic->id, item.partition}];
      if (fetched.error && fetched.error->code == ErrorCode::kOffsetOutOfRange &&
          model_.may_be_deleted(item)) {
        end = fetched.high_watermark;
      } else if (fetched.error) {
        check_error(*fetched.error, item.topic->id);
      } else if (std::exchange(end, fetched.high_watermark) > fetched.high_watermark) {
        check(make_error(ErrorCode::kCorrupt, "the high watermark went back"));
      } else {
        check(model_.read(item, fetched.bytes));
      }
    }
    if (!results.empty() && random_.one_in(10)) {
      co_await delete_records(front, fetch.items.front());
    }
  }
}

Task<> Workload::delete_records(const Front& front, Fetch::Item before) {
  if (!before.topic->settings.deletes() || !model_.knows(before.topic->id)) {
    co_return;
  }
  model_.deleting_records(before);
  const PartitionRef partition = before.topic->partitions[before.partition];
  const auto start = co_await front.port.delete_records(partition, before.offset);
  start ? model_.deleted_records(before) : check_error(start.error(), before.topic->id);
}

std::vector<Fetch::Item> Workload::some_partitions(const Front& front) {
  std::vector<Fetch::Item> items;
  for (const auto& [name, topic] : front.port.catalog().topics) {
    for (int32_t index = 0; topic->has({index}) && model_.knows(topic->id); ++index) {
      if (random_.one_in(2)) {
        items.push_back({topic, index});
      }
    }
  }
  return items;
}

BatchShape Workload::some_shape() {
  return {.value_bytes = random_.between(16, random_.one_in(8) ? 40'000 : 1500),
          .records = static_cast<int32_t>(random_.between(1, 3)),
          .time = {static_cast<int64_t>(random_.below(100'000))},
          .codec = random_.one_in(10) ? Codec::kLz4 : Codec::kNone};
}

Waiter Workload::pause(const Front& front) {
  return front.shard.scheduler.sleep_for(random_.between(0us, random_.one_in(4) ? 5000us : 100us));
}

void Workload::check(const Result<void>& promise) {
  if (outcome_) {
    outcome_ = promise;
  }
}

void Workload::check_error(const Error& error, Uuid topic) {
  const bool deleted =
      error.code == ErrorCode::kNotFound && topic != Uuid{} && model_.may_be_gone(topic);
  if (!deleted && node_.files.failures() == 0) {
    check(error);
  }
}

}  // namespace millrace
