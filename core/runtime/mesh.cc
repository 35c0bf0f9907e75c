#include "core/runtime/mesh.h"

namespace millrace {

Mailbox::Mailbox(Mesh& mesh, ShardId self, Metrics& metrics)
    : mesh_(mesh), self_(self), metrics_(metrics), outboxes_(mesh.mailboxes_.size()) {
  mesh.mailboxes_[self.value] = this;
}

void Mailbox::send(Hop& hop) {
  IntrusiveList<Hop>& outbox = outboxes_[hop.to_.value];
  if (outbox.empty()) {
    pending_.push_back(hop.to_);
  }
  outbox.push_back(hop);
  metrics_.cross_shard_messages.add(1);
}

const std::vector<ShardId>& Mailbox::flush() {
  flushed_.clear();
  flushed_.swap(pending_);
  for (const ShardId peer : flushed_) {
    IntrusiveList<Hop>& outbox = outboxes_[peer.value];
    Mesh::Ring& ring = mesh_.ring(self_, peer);
    const size_t limit = ring.consumed.load(std::memory_order_acquire) + Mesh::Ring::kSlots;
    size_t next = ring.published.load(std::memory_order_relaxed);
    for (; next != limit && !outbox.empty(); ++next) {
      ring.slots[next % Mesh::Ring::kSlots] = outbox.pop_front().coroutine_;
    }
    // Sequentially consistent, as is has_arrivals(): either the peer sees this before it sleeps,
    // or the caller sees that it is asleep.
    ring.published.store(next);
    if (!outbox.empty()) {
      pending_.push_back(peer);
    }
  }
  return flushed_;
}

void Mailbox::deliver() {
  for (uint32_t peer = 0; peer < outboxes_.size(); ++peer) {
    Mesh::Ring& ring = mesh_.ring(ShardId{peer}, self_);
    const size_t end = ring.published.load(std::memory_order_acquire);
    size_t next = ring.consumed.load(std::memory_order_relaxed);
    if (next == end) {
      continue;
    }
    for (; next != end; ++next) {
      ring.slots[next % Mesh::Ring::kSlots].resume();
    }
    ring.consumed.store(end, std::memory_order_release);
  }
}

bool Mailbox::has_arrivals() const {
  for (uint32_t peer = 0; peer < outboxes_.size(); ++peer) {
    const Mesh::Ring& ring = mesh_.ring(ShardId{peer}, self_);
    if (ring.published.load() != ring.consumed.load(std::memory_order_relaxed)) {
      return true;
    }
  }
  return false;
}

}  // namespace millrace
