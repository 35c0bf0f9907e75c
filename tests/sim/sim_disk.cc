#include "tests/sim/sim_disk.h"

#include <cerrno>

#include "tests/sim/sim_file.h"

namespace millrace::sim {
namespace {

using enum Operation::Kind;

Result<void> check_kind(const Inode& inode, bool directory, std::string_view path) {
  if (inode.is_directory != directory) {
    return system_error(directory ? ENOTDIR : EISDIR, path);
  }
  return {};
}

Result<void> check_removable(const Inode& inode, bool directory, std::string_view path) {
  MR_TRY(check_kind(inode, directory, path));
  if (!inode.directory.names().empty()) {
    return system_error(ENOTEMPTY, path);
  }
  return {};
}

void bind_name(Inode& parent, const std::string& name, std::shared_ptr<Inode> inode) {
  parent.directory.change({{name, std::move(inode)}});
}

}  // namespace

Task<Result<void>> SimDisk::perform(Operation::Kind kind, const std::string& path) {
  owner_.require_owner(path);
  const Operation operation{kind, path};
  const Result<void> outcome = files_.begin(operation);
  co_await owner_.latency();
  co_return outcome;
}

Task<Result<std::unique_ptr<File>>> SimDisk::open(std::string path, OpenOptions options) {
  MR_CO_TRY(co_await perform(kOpen, path));
  const bool creates = options.mode == OpenMode::kCreate || options.mode == OpenMode::kReplace;
  auto place = creates ? files_.locate(path) : files_.locate_existing(path);
  MR_CO_TRY(place);
  if (!place->inode) {
    place->inode = std::make_shared<Inode>();
    bind_name(*place->parent, place->name, place->inode);
  }
  MR_CO_TRY(check_kind(*place->inode, false, path));
  if (options.mode == OpenMode::kReplace) {
    place->inode->file.truncate(0);
  }
  // The name may be gone by the time that the caller gets the file.
  co_await owner_.latency();
  co_return std::make_unique<SimFile>(owner_, files_, metrics_, place->inode, path, options);
}

Task<Result<void>> SimDisk::read_lent(const File& file, uint64_t position, MutableBytes into) {
  const auto& source = static_cast<const SimFile&>(file);
  const auto held = source.hold();
  co_await owner_.latency();
  const std::string bytes = source.splice(position, into.size());
  if (bytes.size() < into.size()) {
    co_return make_error(ErrorCode::kIo, "{} ends early", source.path());
  }
  copy_bytes(as_bytes(bytes), into);
  co_return Result<void>{};
}

Task<> SimDisk::read_ahead_lent(const File& file, uint64_t /*position*/, size_t /*length*/) {
  const auto held = static_cast<const SimFile&>(file).hold();
  co_await owner_.latency();
}

Task<Result<void>> SimDisk::make_directory(std::string path) {
  MR_CO_TRY(co_await perform(kMakeDirectory, path));
  const auto place = files_.locate(path);
  MR_CO_TRY(place);
  if (place->inode) {
    co_return system_error(EEXIST, path);
  }
  const auto directory = std::make_shared<Inode>();
  directory->is_directory = true;
  bind_name(*place->parent, place->name, directory);
  co_return Result<void>{};
}

Task<Result<void>> SimDisk::sync_directory(std::string path) {
  const auto place = files_.locate_existing(path);
  const uint64_t mark = place ? place->inode->directory.mark() : 0;
  const auto outcome = co_await perform(kSyncDirectory, path);
  MR_CO_TRY(as_final(outcome));
  MR_CO_TRY(place);
  MR_CO_TRY(check_kind(*place->inode, true, path));
  place->inode->directory.finish_sync(mark);
  co_return Result<void>{};
}

Task<Result<std::vector<DirectoryEntry>>> SimDisk::list(std::string path) {
  MR_CO_TRY(co_await perform(kList, path));
  const auto place = files_.locate_existing(path);
  MR_CO_TRY(place);
  MR_CO_TRY(check_kind(*place->inode, true, path));
  std::vector<DirectoryEntry> entries;
  for (const auto& [name, inode] : place->inode->directory.names()) {
    entries.push_back({name, inode->is_directory});
  }
  co_return entries;
}

Task<Result<void>> SimDisk::rename(std::string from, std::string to) {
  MR_CO_TRY(co_await perform(kRename, from));
  const auto source = files_.locate_existing(from);
  MR_CO_TRY(source);
  const auto target = files_.locate(to);
  MR_CO_TRY(target);
  if (target->inode == source->inode) {
    co_return Result<void>{};
  }
  if (target->inode) {
    MR_CO_TRY(check_removable(*target->inode, source->inode->is_directory, to));
  }
  Names bindings;
  bindings[target->name] = source->inode;
  if (source->parent == target->parent) {
    bindings[source->name] = nullptr;
  } else {
    bind_name(*source->parent, source->name, nullptr);
  }
  target->parent->directory.change(std::move(bindings));
  co_return Result<void>{};
}

Task<Result<void>> SimDisk::remove_file(std::string path) {
  return remove(std::move(path), false);
}

Task<Result<void>> SimDisk::remove_directory(std::string path) {
  return remove(std::move(path), true);
}

// Not announced: it is asked for all the time, and changes nothing.
Task<Result<DiskSpace>> SimDisk::space(std::string path) {
  owner_.require_owner(path);
  co_await owner_.latency();
  MR_CO_TRY(files_.locate_existing(path));
  co_return files_.space();
}

Task<Result<void>> SimDisk::remove(std::string path, bool directory) {
  MR_CO_TRY(co_await perform(kRemove, path));
  const auto place = files_.locate_existing(path);
  MR_CO_TRY(place);
  MR_CO_TRY(check_removable(*place->inode, directory, path));
  bind_name(*place->parent, place->name, nullptr);
  co_return Result<void>{};
}

}  // namespace millrace::sim
