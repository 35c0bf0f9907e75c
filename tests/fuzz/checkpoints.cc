// The small files of a data directory, ours and Kafka's, and their names. The first byte picks the
// parser.

#include <algorithm>
#include <string>
#include <vector>

#include "engine/adoption/offset_checkpoint.h"
#include "engine/controller/topic_record.h"
#include "engine/directory/identity.h"
#include "engine/metadata/file/metadata_image.h"
#include "storage/recovery/checkpoint_file.h"
#include "storage/recovery/partition_directory.h"
#include "storage/segment/index_file.h"
#include "storage/segment/segment_name.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace millrace::fuzz {
namespace {

/// `fields` under the magic and the version of `sample`, whose magic has `magic_bytes`.
ExactBytes sealed_like(std::string_view sample, size_t magic_bytes, Bytes fields) {
  return sealed(sample.substr(0, magic_bytes),
                load_big_endian<uint16_t>(as_bytes(sample).data() + magic_bytes), fields);
}

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  CheckpointEncoder encoder(checkpoint.journal, checkpoint.clean);
  for (const auto& [id, point] : checkpoint.points) {
    encoder.add(id, point);
  }
  return std::move(encoder).finish();
}

void check_checkpoint(Bytes bytes) {
  Input input(bytes);
  const size_t damaged_at = input.number<uint16_t>();
  const std::string copy(as_text(sealed_like(encode_checkpoint({}), 4, input.rest())));
  std::string file = copy + copy;
  const Result<Checkpoint> checkpoint = decode_checkpoint(file);
  if (!checkpoint) {
    return;
  }
  MR_ASSERT(!checkpoint->one_copy_damaged && checkpoint->journal.capacity > 0);
  const std::string written = encode_checkpoint(*checkpoint);
  MR_ASSERT(written.size() <= file.size());
  MR_ASSERT(encode_checkpoint(decode_checkpoint(written).value()) == written);

  file[damaged_at % file.size()] ^= 1;
  const Checkpoint survivor = decode_checkpoint(file).value();
  MR_ASSERT(survivor.one_copy_damaged && encode_checkpoint(survivor) == written);
}

void check_metadata_image(Bytes fields) {
  const ExactBytes file = sealed_like(MetadataImage().encode(), 6, fields);
  if (const auto image = MetadataImage::decode(as_text(file))) {
    const std::string written = image->encode();
    MR_ASSERT(written.size() <= file.size() && image->includes(*image));
    MR_ASSERT(MetadataImage::decode(written).value().encode() == written);
  }
}

void check_topic_record(Bytes fields) {
  const ExactBytes value = sealed_like(TopicRecord().encode(), 4, fields);
  if (const auto record = TopicRecord::decode(as_text(value))) {
    const std::string written = record->encode();
    MR_ASSERT(written.size() <= value.size() && !record->partitions.empty());
    MR_ASSERT(TopicRecord::decode(written).value().encode() == written);
  }
}

/// A search yields an entry of the file that is within the limit: in a sorted file, the last.
Task<> search_index(SegmentContext& context, IndexFormat format, Bytes file, int64_t limit) {
  std::vector<int64_t> keys;
  for (size_t at = 0; at + format.entry_bytes() <= file.size(); at += format.entry_bytes()) {
    keys.push_back(format.decode(&file[at]).key);
  }
  IndexFile index(context, "/index", format, 0);
  const Result<void> adopted = co_await index.adopt_file();
  MR_ASSERT(adopted && index.stored() == keys.size());
  const auto found = co_await index.stored_floor(&IndexEntry::key, limit);
  const auto [entry, count] = found.value();
  MR_ASSERT(count <= keys.size() && entry.has_value() == (count > 0));
  MR_ASSERT(!entry || (entry->key == keys[count - 1] && entry->key <= limit));
  MR_ASSERT(!std::is_sorted(keys.begin(), keys.end()) ||
            count == std::upper_bound(keys.begin(), keys.end(), limit) - keys.begin());
}

/// The input follows some pages of zeros, so that the search has several to choose from.
void check_index(Bytes bytes) {
  Input input(bytes);
  const uint8_t shape = input.byte();
  const IndexFormat format = shape % 2 == 0 ? kOffsetIndexFormat : kTimeIndexFormat;
  const auto limit = input.number<int64_t>();
  std::string file(shape / 2 * format.entry_bytes() * 10, '\0');
  file += as_text(input.rest());

  sim::Simulation& node = shared_simulation();
  node.files.put("/index", file);
  SegmentResources resources(node.runtime.shard(), {.open_files_max = 1});
  node.runtime.block_on(search_index(resources.context, format, as_bytes(file), limit));
}

void check_kafka_checkpoints(Bytes bytes) {
  const std::string_view file = as_text(bytes);
  MR_ASSERT(!largest_checkpointed_epoch(file) || file.find_first_of("0123456789") < file.size());
  if (const auto offsets = parse_offset_checkpoint(file)) {
    for (const auto& [folder, offset] : *offsets) {
      MR_ASSERT(is_partition_name(folder));
    }
  }
}

/// Completing a file keeps the ids that it has, and gives it the others.
void check_identity(Bytes bytes) {
  const auto identity = Identity::parse(std::string(as_text(bytes)), "meta.properties");
  if (!identity) {
    return;
  }
  const ClusterId cluster{"cluster"};
  const NodeId node{7};
  const Uuid directory{1, 2};
  const auto whole = Identity::parse(identity->completed(cluster, node, directory), "");
  MR_ASSERT(whole && whole->cluster == identity->cluster.value_or(cluster));
  MR_ASSERT(whole->node == identity->node.value_or(node));
  MR_ASSERT(whole->directory == identity->directory.value_or(directory));
}

void check_partition_id(Bytes bytes) {
  sim::Simulation& node = shared_simulation();
  const auto id_in = [&node](std::string_view file) {
    node.files.put(join_path("/t-0", kIdFile), file);
    return node.runtime.block_on(survey_partition(node.runtime.shard().disk, "/t-0")).value().topic;
  };
  const std::optional<Uuid> id = id_in(as_text(bytes));
  MR_ASSERT(!id || id_in(id_file_text(*id)) == id);
}

void check_file_name(Bytes bytes) {
  const std::string_view name = as_text(bytes);
  const std::string path = join_path("/d", name);
  const auto checkpoint = CheckpointName::parse(name);
  MR_ASSERT(!checkpoint || checkpoint->path("/d") == path);
  const auto base = parse_segment_name(name);
  MR_ASSERT(!base || segment_path("/d", *base, kLogSuffix) == path);
  const auto pair = PairedName::parse(name, ".swap");
  MR_ASSERT(!pair || pair->path("/d", ".swap") == path);
}

constexpr void (*kFileChecks[])(Bytes) = {
    check_checkpoint,        check_metadata_image, check_topic_record, check_index,
    check_kafka_checkpoints, check_identity,       check_partition_id, check_file_name,
};

}  // namespace

void fuzz_checkpoints(Bytes bytes) {
  Input input(bytes);
  const auto check = kFileChecks[input.byte() % std::size(kFileChecks)];
  check(input.rest());
}

}  // namespace millrace::fuzz
