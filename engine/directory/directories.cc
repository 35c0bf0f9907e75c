#include "engine/directory/directories.h"

#include <algorithm>

#include "core/io/small_files.h"

namespace millrace {
namespace {

constexpr std::string_view kClusterIdKey = "/cluster_id";
constexpr std::string_view kDirectoriesKey = "/directories";
constexpr NodeId kAnyNode{-1};
constexpr NodeId kFirstNode{1};

// A start removes Kafka's marks before it makes a journal. Our recovery points would have whatever
// Kafka has added cut off.
Result<void> check_unused_by_kafka(std::span<const DataDirectory> directories) {
  for (const DataDirectory& directory : directories) {
    if (directory.has_kafkas_marks() && directory.has_journals()) {
      return make_error(ErrorCode::kUnsupported,
                        "{}: Kafka has used this since Millrace did; to take it over afresh, stop "
                        "Kafka cleanly and remove the millrace.* files from each of log.dirs",
                        directory.path());
    }
  }
  return {};
}

}  // namespace

Directories::Directories(ShardContext& shard, const Settings& settings)
    : shard_(shard), node_id_{static_cast<int32_t>(settings.number(Setting::kNodeId))} {
  for (std::string& path : settings.directories()) {
    all_.emplace_back(shard, std::move(path));
  }
}

Task<Result<void>> Directories::examine() {
  for (uint32_t number = 0; number < all_.size(); ++number) {
    const auto examined = co_await all_[number].examine();
    MR_CO_TRY(judge(number, examined));
  }
  MR_CO_TRY(check_unused_by_kafka(all_));
  MR_CO_TRY(settle_node_id());
  MR_CO_TRY(co_await read_copies());
  MR_CO_TRY(settle_cluster_id());
  auto metadata = FileMetadataStore::open(shard_, copies_);
  MR_CO_TRY(metadata);
  metadata_ = std::move(*metadata);
  metadata_->on_copy_lost = [this](const std::string& path, const Error& cause) {
    const auto holder = std::ranges::find(all_, path, &DataDirectory::metadata_path);
    fail(static_cast<uint32_t>(holder - all_.begin()), cause);
  };

  const std::string parent(kDirectoriesKey);
  const auto paths = co_await metadata_->list(parent);
  MR_CO_TRY(paths);
  for (const MetadataEntry& entry : *paths) {
    paths_[Uuid::parse(name_under(parent, entry.key)).value_or(Uuid{})] = entry;
  }
  MR_CO_TRY(settle_directory_ids());
  co_return check_any_online();
}

bool Directories::join(const ClusterId& cluster) {
  if (cluster_id_is_new_) {
    cluster_id_ = cluster;
  }
  return cluster_id_ == cluster;
}

// The metadata comes first: a directory that has a label and no metadata would pass for Kafka's.
Task<Result<void>> Directories::claim(std::set<Uuid> occupied,
                                      std::vector<MetadataChange> changes) {
  spare_mount_points(occupied);
  MR_CO_TRY(check_any_online());
  for (const uint32_t number : online()) {
    const auto claimed = co_await claim_one(number);
    MR_CO_TRY(judge(number, claimed));
  }
  copies_.clear();

  if (metadata_->is_new()) {
    changes.push_back({.key = std::string(kClusterIdKey), .value = cluster_id_.text()});
  }
  record_paths(changes);
  if (!changes.empty()) {
    MR_CO_TRY(co_await metadata_->commit(std::move(changes)));
  }
  for (const uint32_t number : online()) {
    const auto labelled = co_await all_[number].label(cluster_id_, node_id_);
    MR_CO_TRY(judge(number, labelled));
  }
  co_return check_any_online();
}

void Directories::fail(uint32_t number, const Error& cause) {
  DataDirectory& directory = all_[number];
  if (directory.failure) {
    return;
  }
  directory.failure = cause;
  if (metadata_) {
    metadata_->abandon(directory.metadata_path());
  }
  if (on_failure) {
    on_failure(number, cause);
  }
}

Task<std::vector<DirectoryUsage>> Directories::measure() const {
  std::vector<DirectoryUsage> usages;
  for (const DataDirectory& directory : all_) {
    usages.push_back({.path = directory.path()});
    if (directory.failure) {
      continue;
    }
    const auto space = co_await shard_.disk.space(directory.path());
    if (space) {
      usages.back().space = *space;
    }
  }
  co_return usages;
}

Result<void> Directories::check_any_online() const {
  return online().empty() ? *all_.front().failure : Result<void>{};
}

std::vector<uint32_t> Directories::online() const {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0; number < all_.size(); ++number) {
    if (!all_[number].failure) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

uint32_t Directories::find_online(Uuid id) const {
  const auto found = std::ranges::find(all_, id, &DataDirectory::id);
  return found == all_.end() || found->failure ? kNoDirectory
                                               : static_cast<uint32_t>(found - all_.begin());
}

// The id of one that cannot be read is not known, but its path is.
bool Directories::is_listed_but_offline(Uuid id) const {
  const auto found = std::ranges::find(all_, last_path(id), &DataDirectory::path);
  return found != all_.end() && found->failure;
}

std::string Directories::last_path(Uuid id) const {
  if (const auto listed = std::ranges::find(all_, id, &DataDirectory::id); listed != all_.end()) {
    return listed->path();
  }
  const auto recorded = paths_.find(id);
  return recorded == paths_.end() ? id.text() : recorded->second.value;
}

/// Yields an error only if the start cannot go on.
Result<void> Directories::judge(uint32_t number, const Result<void>& outcome) {
  if (outcome || outcome.error().code == ErrorCode::kBusy) {
    return outcome;
  }
  fail(number, outcome.error());
  return check_any_online();
}

Task<Result<void>> Directories::read_copies() {
  std::vector<Error> damage;
  bool any_intact = false;
  copies_.resize(all_.size());
  for (const uint32_t number : online()) {
    MetadataCopy& copy = copies_[number];
    copy.path = all_[number].metadata_path();
    auto read = co_await MetadataCopy::read(shard_.disk, copy.path);
    if (read) {
      copy = std::move(*read);
      any_intact = any_intact || copy.image.last_commit() > 0;
    } else if (read.error().code == ErrorCode::kUnsupported) {
      co_return make_error(ErrorCode::kUnsupported, "{}; run the release that wrote it",
                           read.error().message);
    } else if (read.error().code == ErrorCode::kCorrupt) {
      damage.push_back(read.error());
    } else {
      MR_CO_TRY(judge(number, read.error()));
    }
  }

  for (const Error& error : damage) {
    if (!any_intact) {
      co_return make_error(error.code, "{}; restore it from a backup", error.message);
    }
    shard_.logger.warn("{}; another directory's copy replaces it", error.message);
  }
  for (const DataDirectory& directory : all_) {
    if (!any_intact && directory.has_journals()) {
      co_return directory.failure.value_or(make_error(
          ErrorCode::kUnsupported, "{} is missing; restore it, or choose an empty --data-dir",
          directory.metadata_path()));
    }
  }
  co_return Result<void>{};
}

Result<void> Directories::settle_cluster_id() {
  std::string source;
  const auto agrees = [&](const std::string& path, const ClusterId& id) -> Result<void> {
    if (source.empty()) {
      source = path;
      cluster_id_ = id;
    }
    if (id != cluster_id_) {
      return make_error(ErrorCode::kConflict,
                        "{} is of cluster {}, but {} is of cluster {}; list only one cluster's "
                        "directories in log.dirs, each with its own files",
                        source, cluster_id_.text(), path, id.text());
    }
    return {};
  };
  for (uint32_t number = 0; number < all_.size(); ++number) {
    const auto& entries = copies_[number].image.entries;
    if (const auto stored = entries.find(std::string(kClusterIdKey)); stored != entries.end()) {
      MR_TRY(agrees(copies_[number].path, {stored->second.value}));
    }
    if (const std::optional<ClusterId>& named = all_[number].identity().cluster) {
      MR_TRY(agrees(all_[number].identity_path(), *named));
    }
  }
  cluster_id_is_new_ = source.empty();
  if (cluster_id_is_new_) {
    cluster_id_ = {Uuid::generate(shard_.random).text()};
  }
  return {};
}

Result<void> Directories::settle_node_id() {
  const DataDirectory* first = nullptr;
  for (const DataDirectory& directory : all_) {
    const std::optional<NodeId> named = directory.identity().node;
    if (!named) {
      continue;
    }
    if (first != nullptr && *named != node_id_) {
      return make_error(ErrorCode::kConflict,
                        "{} belongs to node {}, but {} to node {}; list only one node's "
                        "directories in log.dirs",
                        first->path(), node_id_.value, directory.path(), named->value);
    }
    if (node_id_ != kAnyNode && *named != node_id_) {
      return make_error(ErrorCode::kInvalidSetting,
                        "{0} belongs to node {1}, not {2}; start with --node-id {1}",
                        directory.identity_path(), named->value, node_id_.value);
    }
    first = &directory;
    node_id_ = *named;
  }
  node_id_ = node_id_ == kAnyNode ? kFirstNode : node_id_;
  return {};
}

Result<void> Directories::settle_directory_ids() {
  for (const uint32_t number : online()) {
    DataDirectory& directory = all_[number];
    if (directory.id != Uuid{}) {
      const DataDirectory& first = *std::ranges::find(all_, directory.id, &DataDirectory::id);
      if (&first != &directory) {
        return make_error(ErrorCode::kConflict,
                          "{} and {} have the same directory.id, so one is a copy; take that out "
                          "of log.dirs",
                          first.path(), directory.path());
      }
    } else if (const Uuid former = absent_from(directory.path());
               former != Uuid{} && !directory.is_blank()) {
      directory.id = former;
    } else if (directory.has_journals() && !directory.partitions().empty()) {
      // Its journals would be replayed for none of its partitions.
      fail(number, make_error(ErrorCode::kCorrupt, "{} lacks the directory.id; restore that file",
                              directory.identity_path()));
    } else {
      directory.id = Uuid::generate(shard_.random);
    }
  }
  return {};
}

// A drive that is not mounted looks like a new directory. What we wrote there would fill the wrong
// drive, and be hidden by the next mount.
void Directories::spare_mount_points(const std::set<Uuid>& occupied) {
  for (const uint32_t number : online()) {
    if (all_[number].is_blank() && occupied.contains(absent_from(all_[number].path()))) {
      fail(number, make_error(ErrorCode::kNotFound,
                              "it is missing or empty, as if its drive were not mounted"));
    }
  }
}

Task<Result<void>> Directories::claim_one(uint32_t number) {
  MR_CO_TRY(co_await all_[number].claim());
  co_return co_await metadata_->use(copies_[number]);
}

// A directory that takes the path of an absent one leaves that one without a path.
void Directories::record_paths(std::vector<MetadataChange>& changes) const {
  for (const uint32_t number : online()) {
    const DataDirectory& directory = all_[number];
    const auto recorded = paths_.find(directory.id);
    if (recorded != paths_.end() && recorded->second.value == directory.path()) {
      continue;
    }
    if (const Uuid former = absent_from(directory.path()); former != Uuid{}) {
      const MetadataEntry& entry = paths_.at(former);
      changes.push_back({.key = entry.key, .expected_version = entry.version});
    }
    changes.push_back(
        {.key = join_path(kDirectoriesKey, directory.id.text()), .value = directory.path()});
    if (recorded != paths_.end()) {
      changes.back().expected_version = recorded->second.version;
    }
  }
}

/// The id that is recorded for `path` and that no directory has now, or zero.
Uuid Directories::absent_from(const std::string& path) const {
  for (const auto& [id, entry] : paths_) {
    if (entry.value == path && std::ranges::find(all_, id, &DataDirectory::id) == all_.end()) {
      return id;
    }
  }
  return {};
}

}  // namespace millrace
