#include "tests/engine/test_node.h"

#include "core/io/small_files.h"
#include "core/record/batch_builder.h"
#include "tests/sim/sim_file.h"

namespace millrace {
namespace {

Fetched copy_out(const Read& item) {
  Fetched fetched{.error = item.error, .high_watermark = item.high_watermark};
  for (const Extent& extent : item.extents) {
    if (extent.file) {
      const auto& file = static_cast<const sim::SimFile&>(*extent.file);
      fetched.bytes += file.splice(extent.position, extent.size);
      fetched.bytes_from_files += extent.size;
    } else {
      MR_ASSERT(extent.memory.size() == extent.size);
      fetched.bytes += as_text(extent.memory.bytes());
    }
  }
  MR_ASSERT(fetched.bytes.size() == item.bytes);
  return fetched;
}

Task<> hurry_after(Scheduler& scheduler, Duration pause, Reads& reads) {
  co_await scheduler.sleep_for(pause);
  reads.hurry();
}

}  // namespace

std::string make_batch(sim::SeededRandom& random, const BatchShape& shape) {
  BatchBuilder builder;
  for (int32_t record = 0; record < shape.records; ++record) {
    builder.add({.key = shape.key,
                 .value = random.bytes(shape.value_bytes),
                 .timestamp = {shape.time.value + 10 * record}});
  }
  if (shape.producer != kNoProducer) {
    builder.set_producer(shape.producer, shape.epoch, shape.sequence);
  }
  return std::string(as_text(builder.finish(shape.codec)));
}

std::vector<std::string> split_batches(std::string_view bytes) {
  std::vector<std::string> batches;
  while (!bytes.empty()) {
    const bool has_header = bytes.size() >= kBatchHeaderBytes;
    batches.emplace_back(
        bytes.substr(0, has_header ? BatchHeader(as_bytes(bytes)).size() : SIZE_MAX));
    bytes.remove_prefix(batches.back().size());
  }
  return batches;
}

Task<std::unique_ptr<Appends>> Front::submit(std::vector<Write> writes) const {
  size_t total = 0;
  for (const Write& write : writes) {
    total += write.batch.size();
  }
  auto appends = std::make_unique<Appends>(shard.scheduler);
  appends->payload = shard.buffers.allocate(total);
  MutableBytes room = appends->payload.bytes();
  for (const Write& write : writes) {
    std::memcpy(room.data(), write.batch.data(), write.batch.size());
    appends->items.emplace_back(*write.topic, PartitionIndex{write.partition},
                                room.first(write.batch.size()));
    room = room.subspan(write.batch.size());
  }
  co_await port.submit(*appends);
  co_return appends;
}

Task<std::vector<Result<Offset>>> Front::finish(std::unique_ptr<Appends> appends) {
  co_await appends->finished();
  std::vector<Result<Offset>> outcomes;
  for (const Append& item : appends->items) {
    outcomes.push_back(item.error ? Result<Offset>(*item.error) : item.base_offset);
  }
  appends.reset();  // Here, since its payload is this shard's.
  co_return outcomes;
}

Task<std::vector<Result<Offset>>> Front::append(std::vector<Write> writes) const {
  auto appends = co_await submit(std::move(writes));
  co_return co_await finish(std::move(appends));
}

Task<std::vector<Fetched>> Front::read(Fetch fetch) const {
  Reads reads(shard.scheduler);
  for (const Fetch::Item& item : fetch.items) {
    reads.items.emplace_back(*item.topic, PartitionIndex{item.partition}, item.offset,
                             item.bytes_max);
  }
  reads.bytes_max = fetch.bytes_max;
  reads.bytes_min = fetch.bytes_min;
  reads.deadline = shard.clock.now() + fetch.wait;
  Gate helpers(shard.scheduler);
  if (fetch.hurry_after) {
    helpers.spawn(hurry_after(shard.scheduler, *fetch.hurry_after, reads));
  }
  co_await port.read(reads);
  co_await shard.scheduler.sleep_for(fetch.loan);
  std::vector<Fetched> results;
  results.reserve(reads.items.size());
  for (const Read& item : reads.items) {
    results.push_back(copy_out(item));
  }
  co_await port.release(reads);
  co_await helpers.drain();
  co_return results;
}

TestNode::TestNode(uint64_t seed, const std::vector<SettingValue>& values, sim::Filesystem start)
    : world(seed), files(std::move(start)) {
  MR_ASSERT(settings.set("log.dirs", kDataDirectory) && settings.set("journal.bytes", "1MiB") &&
            settings.set("log.retention.ms", "-1"));
  for (const auto& [name, value] : values) {
    sim::require(settings.set(name, value).has_value(), "the test has a bad setting", name);
  }
}

TestNode::~TestNode() {
  if (engine_) {
    std::ignore = stop();
  }
}

Result<void> TestNode::start(sim::SimOptions options) {
  MR_ASSERT(!engine_);
  background_.reset();
  runtime_.emplace(world, files, options);
  background_.emplace(runtime_->shard().scheduler);
  auto engine = runtime_->block_on(Engine::open(runtime_->shards(), settings));
  MR_TRY(engine);
  engine_ = std::move(*engine);
  for (ShardContext* const shard : runtime_->shards()) {
    fronts_.push_back({*shard, engine_->port(shard->id)});
  }
  return {};
}

Result<void> TestNode::stop() {
  drain();
  Result<void> closed = runtime_->block_on(engine_->close());
  fronts_.clear();
  engine_.reset();
  sim::require(files.open_files() == 0, "the engine has left files open", kDataDirectory);
  return closed;
}

void TestNode::crash(sim::Crash kind) {
  sim::Filesystem image = files.crash_image(kind, world.random().next());
  std::ignore = stop();
  files = std::move(image);
}

void TestNode::move(const std::string& from, const std::string& to) {
  sim::SimRuntime user(world, files);
  Disk& disk = user.shard().disk;
  sim::require(user.block_on(disk.rename(from, to)) &&
                   user.block_on(disk.sync_directory(parent_of(to))) &&
                   user.block_on(disk.sync_directory(parent_of(from))),
               "the test cannot move a file", from);
}

TopicPointer TestNode::topic(std::string_view name, size_t shard) const {
  const auto& topics = front(shard).port.catalog().topics;
  const auto found = topics.find(name);
  return found == topics.end() ? nullptr : found->second;
}

Result<TopicPointer> TestNode::create_topic(TopicSpec spec, size_t shard) {
  return run(shard, front(shard).port.create_topic(std::move(spec), false));
}

Result<void> TestNode::alter_topic(Uuid id, const TopicOverrides& values, bool dry_run) {
  OverridesChange change;
  for (const auto& [name, value] : values) {
    change.names.insert(name);
  }
  change.apply = [&](TopicOverrides& overrides) {
    for (const auto& [name, value] : values) {
      overrides[name] = value;
    }
    return Result<void>{};
  };
  const size_t shard = shard_count() - 1;
  return run(shard, front(shard).port.alter_topic(id, change, dry_run));
}

Result<Offset> TestNode::append(Write write, size_t shard) {
  return run(shard, front(shard).append({std::move(write)}))[0];
}

Fetched TestNode::read(Fetch::Item item, size_t shard) {
  return run(shard, front(shard).read({.items = {std::move(item)}}))[0];
}

Result<std::string> TestNode::read_log(const TopicPointer& topic, int32_t partition, Offset from) {
  std::string log;
  for (Offset next = from;;) {
    const Fetched fetched = read({topic, partition, next}, world.random().below(shard_count()));
    if (fetched.error) {
      return *fetched.error;
    }
    if (next == fetched.high_watermark) {
      return log;
    }
    const std::vector<std::string> batches = split_batches(fetched.bytes);
    if (batches.empty() || batches.back().size() < kBatchHeaderBytes) {
      return make_error(ErrorCode::kCorrupt, "a read of {} did not end in a batch", next.value);
    }
    log += fetched.bytes;
    next = BatchHeader(as_bytes(batches.back())).last_offset() + 1;
  }
}

}  // namespace millrace
