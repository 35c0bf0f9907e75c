#include "library/bulletin.h"

namespace millrace::library {
namespace {

Task<> nothing() {
  co_return;
}

std::shared_ptr<const Edition::Versions> versions_of(const Topic& topic, const Edition& before) {
  const Topic* const earlier = before.catalog.find(topic.id);
  if (earlier == &topic) {
    return before.changed_in.at(topic.id);
  }
  Edition::Versions versions(topic.replication.size(), before.version + 1);
  for (PartitionIndex index{0}; earlier != nullptr && topic.has(index) && earlier->has(index);
       ++index.value) {
    if (earlier->replication[index.value] == topic.replication[index.value] &&
        earlier->partitions[index.value].key == topic.partitions[index.value].key) {
      versions[index.value] = (*before.changed_in.at(topic.id))[index.value];
    }
  }
  return std::make_shared<const Edition::Versions>(std::move(versions));
}

bool is_current(const Edition& edition, const Catalog& catalog) {
  return edition.version > 0 && edition.catalog.topics_by_id == catalog.topics_by_id &&
         edition.catalog.nodes == catalog.nodes && edition.catalog.controller == catalog.controller;
}

}  // namespace

Bulletin::Bulletin(Shards shards, Home home)
    : shards_(shards),
      home_(home),
      turn_(home.shard.scheduler, 1),
      published_(home.shard.scheduler),
      tasks_(home.shard.scheduler) {
  tasks_.spawn(follow());
}

std::shared_ptr<const Edition> Bulletin::latest() const {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

Task<> Bulletin::publish() {
  const Semaphore::Permit turn = co_await turn_.acquire();
  const std::shared_ptr<const Edition> before = latest_;
  if (is_current(*before, home_.port.catalog())) {
    co_return;
  }
  auto edition = std::make_shared<Edition>();
  edition->version = before->version + 1;
  edition->catalog = home_.port.catalog();
  for (const auto& [id, topic] : edition->catalog.topics_by_id) {
    edition->changed_in.emplace(id, versions_of(*topic, *before));
  }

  // The change is on its way to the other shards, and these messages arrive after it.
  Gate visits(home_.shard.scheduler);
  for (const ShardContext* const shard : shards_) {
    visits.spawn(home_.shard.mailbox.run_on(shard->id, nothing()));
  }
  co_await visits.drain();

  {
    const std::scoped_lock lock(mutex_);
    latest_ = edition;
    version_ = edition->version;
  }
  published_.notify();
}

Task<> Bulletin::follow() {
  while (!stopping_) {
    if (is_current(*latest_, home_.port.catalog())) {
      co_await home_.port.catalog_changed().wait();
    }
    co_await publish();
  }
}

Task<Outcome> Bulletin::await_change(int64_t since, int32_t wait_ms) {
  const Instant deadline = home_.after(wait_ms);
  while (version() <= since && home_.shard.clock.now() < deadline) {
    if (stopping_) {
      co_return engine_closed();
    }
    co_await published_.wait_until(deadline);
  }
  Outcome outcome;
  outcome.number = version();
  co_return outcome;
}

Task<> Bulletin::stop() {
  stopping_ = true;
  published_.notify();
  home_.port.catalog_changed().notify();
  return tasks_.drain();
}

}  // namespace millrace::library
