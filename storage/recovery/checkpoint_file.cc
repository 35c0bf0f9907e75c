#include "storage/recovery/checkpoint_file.h"

#include <algorithm>
#include <charconv>

#include "core/io/small_files.h"

namespace millrace {
namespace {

constexpr std::string_view kCheckpointMagic = "MRCP";
// It also stands for the format of the journal that the checkpoint names.
constexpr uint16_t kCheckpointVersion = 1;

// Each of these lists its fields once, in the order of the file, for writing and for reading.

template <class Visit, class State>
void journal_fields(Visit visit, State& journal) {
  visit(journal.stamp, journal.capacity, journal.prewritten, journal.start.lap_position,
        journal.start.sequence);
}

template <class Visit, class Replica, class Point>
void point_fields(Visit visit, Replica& id, Point& point) {
  auto& synced = point.synced;
  auto& index = synced.summary.index;
  auto& history = point.history;
  visit(id.topic.high, id.topic.low, id.partition.value, history.incarnation);
  visit(synced.offset.value, synced.segment.value, synced.summary.size,
        synced.summary.started.value);
  visit(index.stored.offset_entries, index.stored.time_entries, index.stored.position,
        index.stored.time.value, index.latest.offset.value, index.latest.timestamp.value);
  visit(point.mark.segment.value, point.mark.position);
  visit(history.start.value, history.gaps_end.value, history.cleaned_end.value,
        history.tombstones_due.value, history.damaged_segment.value, history.replicated_end.value);
}

template <class Visit, class Producer>
void producer_fields(Visit visit, Producer& producer) {
  visit(producer.id.value, producer.epoch, producer.last_seen.value, producer.batch_count);
  for (size_t index = 0; index < producer.batch_count && index < producer.batches.size(); ++index) {
    auto& batch = producer.batches[index];
    visit(batch.first_sequence, batch.record_count, batch.base_offset.value);
  }
}

template <class Visit, class Entry>
void epoch_fields(Visit visit, Entry& entry) {
  visit(entry.epoch.value, entry.start.value);
}

template <class Visit, class Entry>
void gap_fields(Visit visit, Entry& entry) {
  visit(entry.segment.value, entry.gaps.checksum, entry.gaps.trailing);
}

auto writing(BinaryWriter& writer) {
  return [&writer](auto... fields) { writer.put(fields...); };
}

auto reading(BinaryReader& reader) {
  return [&reader](auto&... fields) { reader.get_each(fields...); };
}

std::string file_name_of(const CheckpointName& name) {
  return fmt::format("millrace.{}.{}.checkpoint", name.number, name.generation);
}

Result<Checkpoint> decode_copy(std::string_view file) {
  auto reader = BinaryReader::open(file, kCheckpointMagic, kCheckpointVersion);
  MR_TRY(reader);
  Checkpoint checkpoint;
  journal_fields(reading(*reader), checkpoint.journal);
  checkpoint.clean = reader->get<uint8_t>() != 0;
  bool sane = checkpoint.journal.capacity > 0 && checkpoint.journal.capacity % kBlockBytes == 0 &&
              checkpoint.journal.start.lap_position % kBlockBytes == 0;

  while (!reader->at_end()) {
    ReplicaId id;
    RecoveryPoint point;
    point_fields(reading(*reader), id, point);
    point.synced.complete = reader->get<uint8_t>() != 0;
    for (auto count = reader->get<uint32_t>(); count > 0 && reader->ok(); --count) {
      ProducerState& producer = point.synced.producers.emplace_back();
      producer_fields(reading(*reader), producer);
      sane = sane && producer.batch_count <= producer.batches.size();
    }
    for (auto count = reader->get<uint32_t>(); count > 0 && reader->ok(); --count) {
      EpochHistory::Entry entry;
      epoch_fields(reading(*reader), entry);
      point.synced.epochs.note(entry.epoch, entry.start);
    }
    std::vector<GapLedger::Entry> gaps;
    for (auto count = reader->get<uint32_t>(); count > 0 && reader->ok(); --count) {
      gap_fields(reading(*reader), gaps.emplace_back());
    }
    point.history.gaps = GapLedger(std::move(gaps));
    checkpoint.points.emplace(id, std::move(point));
  }
  if (!sane || !reader->ok()) {
    return make_error(ErrorCode::kCorrupt, "its fields are malformed");
  }
  return checkpoint;
}

}  // namespace

std::optional<CheckpointName> CheckpointName::parse(std::string_view file_name) {
  const char* const end = file_name.data() + file_name.size();
  const size_t number_at = std::min(file_name.find_first_of("0123456789"), file_name.size());
  CheckpointName name;
  const char* const dot = std::from_chars(file_name.data() + number_at, end, name.number).ptr;
  if (dot != end) {
    std::from_chars(dot + 1, end, name.generation);
  }
  return file_name_of(name) == file_name ? std::optional(name) : std::nullopt;
}

std::string CheckpointName::path(std::string_view directory) const {
  return join_path(directory, file_name_of(*this));
}

CheckpointEncoder::CheckpointEncoder(const JournalState& journal, bool clean)
    : writer_(kCheckpointMagic, kCheckpointVersion) {
  journal_fields(writing(writer_), journal);
  writer_.put(static_cast<uint8_t>(clean));
}

void CheckpointEncoder::add(const ReplicaId& id, const RecoveryPoint& point) {
  point_fields(writing(writer_), id, point);
  writer_.put(static_cast<uint8_t>(point.synced.complete));
  writer_.put(static_cast<uint32_t>(point.synced.producers.size()));
  for (const ProducerState& producer : point.synced.producers) {
    producer_fields(writing(writer_), producer);
  }
  writer_.put(static_cast<uint32_t>(point.synced.epochs.entries().size()));
  for (const EpochHistory::Entry& entry : point.synced.epochs.entries()) {
    epoch_fields(writing(writer_), entry);
  }
  writer_.put(static_cast<uint32_t>(point.history.gaps.entries().size()));
  for (const GapLedger::Entry& entry : point.history.gaps.entries()) {
    gap_fields(writing(writer_), entry);
  }
}

std::string CheckpointEncoder::finish() && {
  const std::string copy = std::move(writer_).finish();
  return copy + copy;
}

Result<Checkpoint> decode_checkpoint(std::string_view file) {
  const std::string_view first = file.substr(0, file.size() / 2);
  const std::string_view second = file.substr(file.size() / 2);
  Result<Checkpoint> checkpoint = decode_copy(first);
  if (checkpoint.failed_with(ErrorCode::kCorrupt)) {
    checkpoint = decode_copy(second);
  }
  if (checkpoint) {
    checkpoint->one_copy_damaged = first != second;
  }
  return checkpoint;
}

}  // namespace millrace
