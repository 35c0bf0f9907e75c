#include "library/appender.h"

#include <algorithm>
#include <bit>

namespace millrace::library {
namespace {

constexpr size_t kRingBytesMax = 16 * kMiB;

/// About what the shard keeps for an append in flight, apart from its batch.
constexpr size_t kBookkeepingBytes = kKiB;

constexpr size_t kGroupMembersMax = 64;
constexpr size_t kIdleGroupsMax = 1024;

/// Of the ring. After so much the shard's I/O gets a look in.
constexpr size_t kTurnBytes = 256 * kKiB;

bool may_share_a_group(const AppendTerms& one, const AppendTerms& other) {
  return one.partition.topic == other.partition.topic && one.acks == other.acks &&
         one.timeout_ms == other.timeout_ms;
}

Outcome outcome_of(Append& item) {
  Outcome outcome = item.error ? Outcome(std::move(*item.error)) : Outcome();
  if (outcome) {
    outcome.effect = MILLRACE_WRITTEN;
  } else if (item.log_start != kNoOffset) {  // The log had taken it.
    outcome.effect = MILLRACE_MAYBE_WRITTEN;
  }
  outcome.offset = item.base_offset.value;
  outcome.next = item.end_offset.value;
  outcome.start = item.log_start.value;
  outcome.timestamp = item.append_time.value;
  return outcome;
}

}  // namespace

Appender::Appender(Home home, Descriptor event)
    : home_(home),
      batch_bytes_max_(std::min(home.shard.buffers.budget() / 4, kGiB)),
      in_flight_max_(home.shard.buffers.budget() / 8 / kBookkeepingBytes),
      memory_(home.shard.buffers.allocate(
          std::min(std::bit_floor(home.shard.buffers.budget() / 8), kRingBytesMax))),
      ring_(memory_.bytes()),
      doorbell_(home.shard, std::move(event)),
      reported_(home.shard.scheduler),
      tasks_(home.shard.scheduler) {
  tasks_.spawn(run());
}

Outcome Appender::accept(const AppendTerms& terms, Bytes batch, const Caller& caller) {
  // An outsize batch takes as much of the ring as any can, which limits how many there are.
  const bool fits = batch.size() <= ring_.entry_bytes_max() - sizeof(Entry);
  std::vector<std::byte> outsize(batch.begin(), fits ? batch.begin() : batch.end());
  const MutableBytes place =
      ring_.claim(fits ? sizeof(Entry) + batch.size() : ring_.entry_bytes_max(), caller.blocks());
  if (place.empty()) {
    return ring_.is_closed() ? Outcome(engine_closed())
                             : Outcome(MILLRACE_OVERLOADED,
                                       "the shard has no room for more appends; try again soon");
  }
  const MutableBytes copy = fits ? place.subspan(sizeof(Entry)).first(batch.size()) : outsize;
  if (fits) {
    copy_bytes(batch, copy);
  }
  // A batch that was read from a log has its offset there, which a new one must not have.
  std::ranges::fill(copy.first(std::min(copy.size(), sizeof(Offset))), std::byte{0});
  const Waves::Wave wave = waves_.join(caller);
  new (place.data()) Entry{terms, caller.then(), wave, copy, std::move(outsize)};
  ring_.publish(place);
  doorbell_.ring();
  waves_.sleep_until_done(wave, caller);
  return {};
}

Task<> Appender::stop() {
  ring_.close();
  doorbell_.ring();
  co_await tasks_.drain();
  co_await doorbell_.stop();
}

Task<> Appender::run() {
  const auto has_work = [this] { return !ring_.peek().empty() || ring_.is_finished(); };
  while (!ring_.is_finished()) {
    co_await doorbell_.until(has_work);
    co_await take_turn();
    co_await home_.shard.scheduler.yield();
  }
}

Task<> Appender::take_turn() {
  for (size_t bytes = 0; bytes < kTurnBytes && !ring_.peek().empty();) {
    while (in_flight_ >= in_flight_max_) {
      co_await reported_.wait();
    }
    std::unique_ptr<Group> group = idle_group();
    bytes += fill(*group);
    in_flight_ += group->members.size();

    Appends& appends = group->appends;
    appends.acks = group->terms.acks;
    appends.deadline = home_.after(group->terms.timeout_ms);
    appends.payload = memory_;
    co_await home_.port.submit(appends);
    co_await appends.payload_dropped();  // It waits only if memory is short.
    outsize_batches_.clear();
    ring_.recycle();
    tasks_.spawn(report_when_finished(std::move(group)));
  }
}

/// Yields how much of the ring it has taken.
size_t Appender::fill(Group& group) {
  size_t bytes = 0;
  while (group.members.size() < kGroupMembersMax && bytes < kTurnBytes) {
    const MutableBytes place = ring_.peek();
    if (place.empty()) {
      break;
    }
    Entry& entry = *std::launder(reinterpret_cast<Entry*>(place.data()));
    if (bytes > 0 && !may_share_a_group(group.terms, entry.terms)) {
      break;
    }
    group.terms = entry.terms;
    enrol(group, entry);
    std::destroy_at(&entry);
    ring_.take(place);
    bytes += place.size();
  }
  return bytes;
}

void Appender::enrol(Group& group, Entry& entry) {
  const PartitionId id = entry.terms.partition;
  const Group::Member member{id.index, entry.wave, entry.then};
  const Result<const Topic*> topic = home_.topic_of(id);
  if (!topic) {
    answer(member, id.topic, topic.error());
    waves_.wake_marked();
    return;
  }
  group.members.push_back(member);
  group.appends.items.emplace_back(**topic, id.index, entry.batch).follows_closely =
      entry.terms.follows_closely;
  if (!entry.outsize_batch.empty()) {
    outsize_batches_.push_back(std::move(entry.outsize_batch));
  }
}

Task<> Appender::report_when_finished(std::unique_ptr<Group> group) {
  co_await group->appends.finished();
  co_await home_.shard.scheduler.yield();  // The next write goes out before callers are woken.
  report(std::move(group));
  co_await home_.shard.scheduler.defer();
  waves_.wake_marked();
}

void Appender::report(std::unique_ptr<Group> group) {
  for (size_t index = 0; index < group->members.size(); ++index) {
    answer(group->members[index], group->terms.partition.topic,
           outcome_of(group->appends.items[index]));
  }
  in_flight_ -= group->members.size();
  reported_.notify();
  if (idle_groups_.size() < kIdleGroupsMax) {
    group->members.clear();
    group->appends.items.clear();
    idle_groups_.push_back(std::move(group));
  }
}

/// A caller that blocks sleeps on until its wave is woken.
void Appender::answer(const Group::Member& member, Uuid topic, Outcome outcome) {
  complete(member.then, located(home_.port.catalog(), {topic, member.index}, std::move(outcome)));
  waves_.mark(member.wave);
}

std::unique_ptr<Appender::Group> Appender::idle_group() {
  if (idle_groups_.empty()) {
    return std::make_unique<Group>(home_.shard.scheduler);
  }
  std::unique_ptr<Group> group = std::move(idle_groups_.back());
  idle_groups_.pop_back();
  return group;
}

}  // namespace millrace::library
