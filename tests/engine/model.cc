#include "tests/engine/model.h"

namespace millrace {
namespace {

template <class... Args>
Error broken(fmt::format_string<Args...> format, Args&&... args) {
  return make_error(ErrorCode::kCorrupt, format, std::forward<Args>(args)...);
}

std::string_view unstamped(std::string_view batch) {
  return batch.substr(batch_field::kMagic);
}

}  // namespace

void Model::created(const Topic& topic) {
  being_created_.erase(topic.name);
  topics_[topic.id] = {.name = topic.name,
                       .partitions = std::vector<Partition>(topic.partitions.size()),
                       .survives_power_cuts = topic.overrides.at("durability") == "fsync"};
}

Result<void> Model::issued(ProducerId id) {
  return issued_.insert(id).second ? Result<void>{} : broken("producer {} is reused", id.value);
}

void Model::sending(const Write& write, ProducerId producer) {
  const auto batch = std::make_shared<const std::string>(write.batch);
  topics_.at(write.topic->id)
      .partitions[write.partition]
      .emplace(unstamped(*batch), Sent{batch, producer, batches_sent_++});
}

Result<Model::Sent*> Model::settle(Partition& partition, std::string_view batch, Offset offset) {
  const auto found = partition.find(unstamped(batch));
  if (found == partition.end()) {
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
  Offset next = item.offset;
  for (const std::string& batch : split_batches(bytes)) {
    const BatchHeader header(as_bytes(batch));
    if (next < header.base_offset() || next > header.last_offset()) {
      return broken("a read of {} gave the batch at {}", next.value, header.base_offset().value);
    }
    MR_TRY(settle(topics_[item.topic->id].partitions[item.partition], batch, header.base_offset()));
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

Result<void> Model::compare_log(Partition& partition, std::string_view log, bool may_be_short) {
  Offset next{0};
  std::set<const Sent*> present;
  std::map<ProducerId, uint64_t> latest;
  for (const std::string& batch : split_batches(log)) {
    const BatchHeader header(as_bytes(batch));
    if (header.base_offset() != next) {
      return broken("offset {} follows {}", header.base_offset().value, next.value - 1);
    }
    const auto sent = settle(partition, batch, next);
    MR_TRY(sent);
    if (std::exchange(latest[(*sent)->producer], (*sent)->number) > (*sent)->number) {
      return broken("the batch at {} was overtaken", next.value);
    }
    present.insert(*sent);
    next = header.last_offset() + 1;
  }
  for (auto& [bytes, sent] : partition) {
    if (sent.offset && !present.contains(&sent)) {
      if (!may_be_short || *sent.offset < next) {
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
  for (auto& [bytes, sent] : partition) {
    const bool idempotent = BatchHeader(as_bytes(*sent.batch)).producer_id() != kNoProducer;
    if (!sent.acknowledged && idempotent && retries) {
      in_order[sent.number] = sent.batch.get();
    } else {
      sent.acknowledged = true;
    }
  }
  std::erase_if(partition, [](const auto& entry) {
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
      const Result<std::string> log = node.read_log(topic, index);
      if (const auto same = log ? compare_log(partition, *log, may_be_short) : log.error(); !same) {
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
