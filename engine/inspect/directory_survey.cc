#include "engine/inspect/directory_survey.h"

#include <algorithm>
#include <set>

#include "core/io/small_files.h"
#include "engine/adoption/offset_checkpoint.h"
#include "engine/controller/topic_store.h"
#include "engine/directory/data_directory.h"
#include "engine/metadata/file/file_metadata_store.h"
#include "storage/recovery/partition_directory.h"

namespace millrace {
namespace {

class Surveyor {
 public:
  Surveyor(ShardContext& shard, DirectorySurvey& survey)
      : shard_(shard), survey_(survey), directory_(shard, survey.path) {}

  Task<Result<void>> run() {
    const auto entries = co_await shard_.disk.list(survey_.path);
    MR_CO_TRY(entries);
    for (const DirectoryEntry& entry : *entries) {
      if (entry.is_directory && is_partition_name(entry.name)) {
        add_log(entry.name);
      } else if (const std::optional<CheckpointName> name = CheckpointName::parse(entry.name)) {
        MR_CO_TRY(co_await read_checkpoint(*name));
      } else if (entry.name == kKafkaCleanStopFile) {
        survey_.stopped_cleanly = true;
      }
    }
    MR_CO_TRY(co_await read_identity());
    MR_CO_TRY(co_await read_metadata());

    survey_.recovery.emplace(StoreOptions{.directory = survey_.path, .direct = false},
                             checkpoints_);
    take_points();
    for (const auto& entry : checkpoints_) {
      if (!entry.second.clean) {
        MR_CO_TRY(co_await read_journal(entry.first.number, entry.second));
      }
    }
    take_points();
    co_return co_await count_ruined_journals();
  }

 private:
  SurveyedLog& add_log(const std::string& name) {
    SurveyedLog& log = survey_.logs[name];
    log.name = name;
    log.directory = join_path(survey_.path, name);
    return log;
  }

  void report(std::string path, std::string text, std::optional<uint64_t> byte = {}) {
    survey_.findings.push_back({.path = std::move(path), .byte = byte, .text = std::move(text)});
  }

  Task<Result<void>> read_checkpoint(CheckpointName name) {
    const std::string path = name.path(survey_.path);
    const auto file = co_await read_file(shard_.disk, path, INT32_MAX);
    MR_CO_TRY(file);
    auto checkpoint = decode_checkpoint(*file);
    if (checkpoint.failed_with(ErrorCode::kUnsupported)) {
      co_return make_error(ErrorCode::kUnsupported, "cannot use {}: {}", path,
                           checkpoint.error().message);
    }
    if (!checkpoint) {
      report(path, fmt::format("both copies are damaged: {}", checkpoint.error().message));
      survey_.ruined_checkpoints.push_back(name);
      co_return Result<void>{};
    }
    if (checkpoint->one_copy_damaged) {
      const std::string_view second = std::string_view(*file).substr(file->size() / 2);
      report(path, "its two copies differ at this byte of each; one of them is intact",
             std::ranges::mismatch(second, *file).in1 - second.begin());
    }
    survey_.stopped_cleanly = survey_.stopped_cleanly.value_or(true) && checkpoint->clean;
    checkpoints_.emplace(name, std::move(*checkpoint));
    co_return Result<void>{};
  }

  Task<Result<void>> read_identity() {
    const std::string path = directory_.identity_path();
    auto text = co_await read_file(shard_.disk, path);
    if (text.failed_with(ErrorCode::kNotFound)) {
      co_return Result<void>{};
    }
    MR_CO_TRY(text);
    const auto identity = Identity::parse(std::move(*text), path);
    if (identity) {
      directory_id_ = identity->directory;
    } else {
      report(path, identity.error().message);
    }
    co_return Result<void>{};
  }

  Task<Result<void>> read_metadata() {
    const std::string path = directory_.metadata_path();
    const auto file = co_await read_file(shard_.disk, path);
    if (file.failed_with(ErrorCode::kNotFound)) {
      if (!checkpoints_.empty()) {
        report(path, "it is missing; restore it");
      }
      co_return co_await read_kafka_starts();
    }
    MR_CO_TRY(file);
    auto image = MetadataImage::decode(*file);
    if (!image) {
      report(path, fmt::format("{}; restore it, or copy it from another of log.dirs",
                               image.error().message));
      co_return Result<void>{};
    }
    const MetadataCopy copy{.path = path, .image = std::move(*image)};
    const auto metadata = FileMetadataStore::open(shard_, {&copy, 1});
    MR_CO_TRY(metadata);
    TopicStore store(**metadata);
    const auto topics = co_await store.list(TopicState::kLive);
    MR_CO_TRY(topics);
    for (const TopicRecord& topic : *topics) {
      place(topic);
    }
    survey_.has_metadata = true;
    co_return Result<void>{};
  }

  Task<Result<void>> read_kafka_starts() {
    const std::string path = join_path(survey_.path, kLogStartFile);
    const auto file = co_await read_file(shard_.disk, path);
    if (!file) {
      co_return file.error().code == ErrorCode::kNotFound ? Result<void>{} : file.error();
    }
    const auto starts = parse_offset_checkpoint(*file);
    if (!starts) {
      report(path, "it is malformed");
      co_return Result<void>{};
    }
    for (const auto& [name, start] : *starts) {
      if (const auto log = survey_.logs.find(name); log != survey_.logs.end()) {
        log->second.point.history.start = start;
      }
    }
    co_return Result<void>{};
  }

  void place(const TopicRecord& topic) {
    for (PartitionIndex index{0}; topic.has(index); ++index.value) {
      const PartitionRecord& record = topic.partitions[index.value];
      const std::string name = partition_name(topic.name, index);
      const bool has_folder = survey_.logs.contains(name);
      if (directory_id_ ? record.directory == *directory_id_ : has_folder) {
        SurveyedLog& log = add_log(name);
        log.id = {.topic = topic.id, .partition = index};
        log.has_folder = has_folder;
        log.unlabelled = record.unlabelled;
        log.sole_epoch = topic.sole_epoch();
        log.point.history.start = record.start_min;
        by_id_[*log.id] = &log;
      }
    }
  }

  void take_points() {
    for (auto& [name, log] : survey_.logs) {
      if (log.id) {
        const Offset start_min = log.point.history.start;
        log.point = survey_.recovery->point_of(*log.id).value_or(RecoveryPoint{});
        log.point.history.start = std::max(log.point.history.start, start_min);
      } else {
        log.point.synced.complete = checkpoints_.empty() && survey_.stopped_cleanly == true;
      }
    }
  }

  /// What one journal has shown so far.
  struct Reading {
    JournalMarks marks;
    JournalMarks ends;                ///< Of its patches.
    std::set<ReplicaId> since_a_gap;  ///< The logs that it has named since its last gap.
  };

  Task<Result<void>> read_journal(uint32_t number, const Checkpoint& checkpoint) {
    const std::string path = journal_path(survey_.path, number);
    const std::vector<Patch> no_patches;
    const auto file = co_await PatchedSegment::open(shard_, path, no_patches);
    MR_CO_TRY(file);
    JournalReader reader(file->reader.file(), shard_.buffers, checkpoint.journal,
                         JournalDamage::kSkip);
    Reading reading;
    for (bool more = true; more;) {
      const size_t gaps_before = reader.gaps().size();
      const auto group = co_await reader.next();
      MR_CO_TRY(group);
      if (reader.gaps().size() > gaps_before) {
        reading.since_a_gap.clear();
      }
      more = !group->empty();
      if (more) {
        for_each_entry(*group,
                       [&](const JournalEntry& entry, Bytes bytes) { add(entry, bytes, reading); });
      }
    }

    const auto torn = co_await reader.torn_group();
    MR_CO_TRY(torn);
    if (file->reader.size() < checkpoint.journal.capacity) {
      report(path,
             file->missing
                 ? "it is missing"
                 : fmt::format("it ends here, but had {} bytes", checkpoint.journal.capacity),
             file->reader.size());
    } else if (!torn->empty()) {
      report(path, "its last write did not finish, and a start ignores it", reader.position());
      survey_.findings.back().is_damage = false;
    }
    for (const JournalGap& gap : reader.gaps()) {
      report(path, fmt::format("up to {} bytes that were synced are lost", gap.size), gap.position);
      survey_.damaged_journals.push_back({path, checkpoint.journal.capacity, gap});
      suspect_logs(checkpoint, gap.size, reading);
    }
    survey_.recovery->add_marks(std::move(reading.marks));
    co_return Result<void>{};
  }

  void add(const JournalEntry& entry, Bytes bytes, Reading& reading) {
    const auto found = by_id_.find(entry.replica);
    if (found == by_id_.end()) {
      return;
    }
    SurveyedLog& log = *found->second;
    const FilePlace end{entry.segment, uint64_t{entry.position} + entry.size};
    if (!bytes.empty()) {
      reading.since_a_gap.insert(entry.replica);
    }
    if (!log.point.lacks(end, entry.incarnation)) {
      return;
    }
    FilePlace& mark = reading.marks[entry.replica];
    if (bytes.empty()) {
      mark = std::max(mark, end);
      return;
    }
    reading.ends[entry.replica] = end;
    std::vector<Patch>& patches = log.patches[entry.segment];
    if (patches.empty() || patches.back().end() != entry.position) {
      patches.push_back({.position = entry.position});
    }
    patches.back().bytes += as_text(bytes);
  }

  // A log with bytes after the gap shows by its holes what it has lost. Of any other that the
  // journal may have served, nothing tells.
  void suspect_logs(const Checkpoint& checkpoint, uint64_t bytes, Reading& reading) {
    for (const auto& [id, end] : reading.ends) {
      reading.marks[id] = std::max(reading.marks[id], end);
    }
    for (const auto& [id, log] : by_id_) {
      if (!reading.since_a_gap.contains(id) &&
          (checkpoint.points.contains(id) || !is_checkpointed(id))) {
        log->journal_bytes_lost += bytes;
      }
    }
  }

  [[nodiscard]] bool is_checkpointed(const ReplicaId& id) const {
    return std::ranges::any_of(checkpoints_,
                               [&](const auto& entry) { return entry.second.points.contains(id); });
  }

  /// A journal cannot be read without its checkpoint.
  Task<Result<void>> count_ruined_journals() {
    for (const CheckpointName& name : survey_.ruined_checkpoints) {
      const std::string path = journal_path(survey_.path, name.number);
      const auto size = co_await file_size(shard_.disk, path);
      for (const auto& [id, log] : by_id_) {
        if (!is_checkpointed(id)) {
          log->journal_bytes_lost = std::max(log->journal_bytes_lost, size.value_or(0));
        }
      }
    }
    co_return Result<void>{};
  }

  ShardContext& shard_;
  DirectorySurvey& survey_;
  const DataDirectory directory_;  ///< For the paths of its files.
  std::optional<Uuid> directory_id_;
  std::map<CheckpointName, Checkpoint> checkpoints_;
  std::map<ReplicaId, SurveyedLog*> by_id_;
};

}  // namespace

Task<Result<DirectorySurvey>> DirectorySurvey::take(ShardContext& shard, std::string path) {
  DirectorySurvey survey{.path = std::move(path)};
  Surveyor surveyor(shard, survey);
  MR_CO_TRY(co_await surveyor.run());
  co_return survey;
}

}  // namespace millrace
