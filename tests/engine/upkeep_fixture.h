#pragma once

#include "tests/engine/engine_fixture.h"
#include "tests/engine/keyed_log.h"

namespace millrace {

/// One partition of keyed records in small segments, whose upkeep comes round every 100 ms.
class UpkeepFixture : public EngineFixture {
 protected:
  void start_with(TopicOverrides overrides, std::vector<SettingValue> settings = {}) {
    settings.insert(settings.begin(), {{"log.retention.check.interval.ms", "100"},
                                       {"log.cleaner.backoff.ms", "100"},
                                       {"log.cleaner.min.cleanable.ratio", "0"},
                                       {"log.segment.bytes", "4096"}});
    sent.clear();
    node.emplace(1, settings);
    require_success(node->start());
    topic = node->create_topic({"t", 1, std::move(overrides)}).value();
  }

  [[nodiscard]] Timestamp now() const { return node->world.wall_time(); }

  KeyedRecord record(std::string key, size_t value_bytes = 10) {
    return {std::move(key), random.bytes(value_bytes), now()};
  }
  [[nodiscard]] KeyedRecord tombstone(std::string key) const {
    return {std::move(key), std::nullopt, now()};
  }

  Result<Offset> try_send(const std::vector<KeyedRecord>& records, const BatchShape& shape = {}) {
    const Result<Offset> base = node->append({topic, 0, make_keyed_batch(records, shape)});
    for (size_t index = 0; base && index < records.size(); ++index) {
      sent[base->value + static_cast<int64_t>(index)] = records[index];
    }
    return base;
  }
  void send(const std::vector<KeyedRecord>& records, const BatchShape& shape = {}) {
    EXPECT_THAT(try_send(records, shape), IsOk());
  }

  /// Sends a record that gets a segment of its own.
  void send_segment(std::string key = "filler") { send({record(std::move(key), 4000)}); }

  void let_upkeep_run() { node->world.run_for(std::chrono::milliseconds(1500)); }

  Result<Offset> delete_records(Offset before) {
    return node->run(0, node->front().port.delete_records(topic->partitions[0], before));
  }
  int64_t log_start() { return find_offset(*node, topic, OffsetQuery::Kind::kStart).value().value; }

  /// Of the records that a consumer gets, which must be as they were sent.
  std::vector<int64_t> offsets() {
    const Result<KeyedRecords> records = read_records(*node, topic);
    EXPECT_THAT(records, IsOk());
    std::vector<int64_t> found;
    for (const auto& [offset, each] : records.value_or(KeyedRecords{})) {
      EXPECT_EQ(each, sent.at(offset));
      found.push_back(offset);
    }
    return found;
  }

  KeyedRecords sent;
};

}  // namespace millrace
