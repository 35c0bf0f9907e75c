#include "tests/engine/model.h"

#include "tests/engine/keyed_log.h"

namespace millrace {
namespace {

template <class... Args>
Error broken(fmt::format_string<Args...> format, Args&&... args) {
  return make_error(ErrorCode::kCorrupt, format, std::forward<Args>(args)...);
}

std::string_view unstamped(std::string_view batch) {
  return batch.substr(batch_field::kMagic);
}

bool continues(BatchHeader batch, Offset next, bool compacted) {
  return next <= batch.last_offset() && (compacted || next >= batch.base_offset());
}

}  // namespace

void Model::created(const Topic& topic) {
  being_created_.erase(topic.name);
  const bool expires = topic.overrides.contains("retention.bytes");
  const Partition empty{.start_max = {expires ? INT64_MAX : 0},
                        .compacted = topic.settings.compacts()};
  topics_[topic.id] = {.name = topic.name,
                       .partitions = std::vector<Partition>(topic.partitions.size(), empty),
                       .survives_power_cuts = topic.overrides.at("durability") == "fsync"};
}

Result<void> Model::issued(ProducerId id) {
  return issued_.insert(id).second ? Result<void>{} : broken("producer {} is reused", id.value);
}

void Model::sending(const Write& write, ProducerId producer, std::optional<std::string> key) {
  const auto batch = std::make_shared<const std::string>(write.batch);
  topics_.at(write.topic->id)
      .partitions[write.partition]
      .sent.emplace(unstamped(*batch), Sent{batch, producer, std::move(key), batches_sent_++});
}

void Model::deleting_records(const Fetch::Item& before) {
  Offset& limit = topics_.at(before.topic->id).partitions[before.partition].start_max;
  limit = std::max(limit, before.offset);
}

void Model::deleted_records(const Fetch::Item& before) {
  if (knows(before.topic->id)) {
    Offset& limit = topics_[before.topic->id].partitions[before.partition].start_min;
    limit = std::max(limit, before.offset);
  }
}

bool Model::may_be_deleted(const Fetch::Item& item) const {
  return !knows(item.topic->id) ||
         item.offset < topics_.at(item.topic->id).partitions[item.partition].start_max;
}

Result<Model::Sent*> Model::settle(Partition& partition, std::string_view batch, Offset offset) {
  const auto found = partition.sent.find(unstamped(batch));
  if (found == partition.sent.end()) {
    return broken("the batch at {} was never sent here, or has changed", offset.value);
  }
  Sent& sent = found->second;
  if (sent.offset.value_or(offset) != offset) {
    return broken("one batch is at both {} and {}", sent.offset->value, offset.value);
  }
  sent.offset = offset;
  return &sent;
}

Result<void> Model::acknowledged(const Write& write, Offset offset) {
  if (knows(write.topic->id)) {
    auto sent = settle(topics_[write.topic->id].partitions[write.partition], write.batch, offset);
    MR_TRY(sent);
    (*sent)->acknowledged = true;
  }
  return {};
}

Result<void> Model::read(const Fetch::Item& item, std::string_view bytes) {
  if (!knows(item.topic->id)) {
    return {};
  }
  Partition& partition = topics_[item.topic->id].partitions[item.partition];
  Offset next = item.offset;
  for (const std::string& batch : split_batches(bytes)) {
    const BatchHeader header(as_bytes(batch));
    if (!continues(header, next, partition.compacted)) {
      return broken("a read of {} gave the batch at {}", next.value, header.base_offset().value);
    }
    if (header.record_count() > 0) {
      MR_TRY(settle(partition, batch, header.base_offset()));
    }
    next = header.last_offset() + 1;
  }
  return {};
}

void Model::unsynced_writes_may_be_lost() {
  for (auto& [id, topic] : topics_) {
    topic.may_have_lost_its_tail = !topic.survives_power_cuts;
  }
}

Result<void> Model::compare_catalog(const Catalog& catalog) {
  std::erase_if(topics_, [&](const auto& topic) {
    return topic.second.being_deleted && catalog.find(topic.first) == nullptr;
  });
  for (auto& [id, topic] : topics_) {
    if (catalog.find(id) == nullptr) {
      return broken("topic {} is lost", topic.name);
    }
    topic.being_deleted = false;
  }
  for (const auto& [name, topic] : catalog.topics) {
    if (!knows(topic->id)) {
      if (!being_created_.contains(name)) {
        return broken("topic {} has come back", name);
      }
      created(*topic);
    }
  }
  being_created_.clear();
  return {};
}

Result<void> Model::compare_log(Partition& partition, Offset start, std::string_view log,
                                bool may_be_short) {
  if (start < partition.start_min || start > partition.start_max) {
    return broken("the log starts at {}", start.value);
  }
  partition.start_min = start;
  Offset next = start;
  std::set<const Sent*> present;
  std::map<ProducerId, uint64_t> latest;
  std::map<std::optional<std::string>, Offset> latest_of_key;
  for (const std::string& batch : split_batches(log)) {
    const BatchHeader header(as_bytes(batch));
    if (!continues(header, next, partition.compacted) ||
        (next > start && header.base_offset() < next)) {
      return broken("offset {} follows {}", header.base_offset().value, next.value - 1);
    }
    next = header.last_offset() + 1;
    if (header.record_count() == 0) {
      continue;
    }
    const auto sent = settle(partition, batch, header.base_offset());
    MR_TRY(sent);
    if (std::exchange(latest[(*sent)->producer], (*sent)->number) > (*sent)->number) {
      return broken("the batch at {} was overtaken", header.base_offset().value);
    }
    present.insert(*sent);
    latest_of_key[(*sent)->key] = header.base_offset();
  }
  for (auto& [bytes, sent] : partition.sent) {
    if (!sent.offset || present.contains(&sent)) {
      continue;
    }
    const Offset end = *sent.offset + BatchHeader(as_bytes(*sent.batch)).record_count();
    const bool deleted = end <= start;
    const bool superseded = partition.compacted && latest_of_key[sent.key] > *sent.offset;
    if (!deleted && !superseded) {
      if (!may_be_short || end <= next) {
        return broken("the batch at {} is lost; the log ends at {}", sent.offset->value,
                      next.value);
      }
      sent.offset.reset();
    }
  }
  return {};
}

// Also forgets the batches that are neither in the log nor going to be sent again.
std::vector<std::string> Model::unacknowledged(Partition& partition, bool retries) {
  std::map<uint64_t, const std::string*> in_order;
  for (auto& [bytes, sent] : partition.sent) {
    const bool idempotent = BatchHeader(as_bytes(*sent.batch)).producer_id() != kNoProducer;
    if (!sent.acknowledged && idempotent && retries) {
      in_order[sent.number] = sent.batch.get();
    } else {
      sent.acknowledged = true;
    }
  }
  std::erase_if(partition.sent, [](const auto& entry) {
    return entry.second.acknowledged && !entry.second.offset;
  });
  std::vector<std::string> batches;
  batches.reserve(in_order.size());
  for (const auto& [number, batch] : in_order) {
    batches.push_back(*batch);
  }
  return batches;
}

Result<std::vector<Write>> Model::compare(TestNode& node) {
  MR_TRY(compare_catalog(node.front().port.catalog()));
  std::vector<Write> retries;
  for (auto& [id, state] : topics_) {
    const TopicPointer topic = node.topic(state.name);
    const bool may_be_short = std::exchange(state.may_have_lost_its_tail, false);
    for (int32_t index = 0; topic->has({index}); ++index) {
      Partition& partition = state.partitions.at(index);
      Result<Offset> start;
      Result<std::string> log;
      do {  // Retention may be at work.
        start = find_offset(node, topic, OffsetQuery::Kind::kStart, index);
        MR_TRY(start);
        log = node.read_log(topic, index, *start);
      } while (log.failed_with(ErrorCode::kOffsetOutOfRange));
      if (const auto same = log ? compare_log(partition, *start, *log, may_be_short) : log.error();
          !same) {
        return broken("{}-{}: {}", state.name, index, same.error().message);
      }
      for (std::string& batch : unacknowledged(partition, !may_be_short)) {
        retries.push_back({topic, index, std::move(batch)});
      }
    }
  }
  return retries;
}

}  // namespace millrace
