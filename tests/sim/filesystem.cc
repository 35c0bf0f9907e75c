#include "tests/sim/filesystem.h"

#include <cerrno>
#include <climits>

#include "tests/sim/world.h"

namespace millrace::sim {
namespace {

std::vector<std::string> names_in(std::string_view path) {
  std::vector<std::string> names;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (name == ".." && !names.empty()) {
      names.pop_back();
    } else if (!name.empty() && name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  return names;
}

void bind_durably(Inode& parent, const std::string& name, std::shared_ptr<Inode> inode) {
  parent.directory.change({{name, std::move(inode)}});
  parent.directory.finish_sync(parent.directory.mark());
}

uint64_t bytes_under(const Inode& inode) {
  uint64_t bytes = block_ceil(inode.file.contents().size());
  for (const auto& [name, child] : inode.directory.names()) {
    bytes += bytes_under(*child);
  }
  return bytes;
}

}  // namespace

Filesystem::Filesystem() : root_(std::make_shared<Inode>()) {
  root_->is_directory = true;
}

Filesystem Filesystem::crash_image(Crash crash, uint64_t seed) const {
  Fate fate(seed);
  StoredDirectory::Copies copies;
  Filesystem image;
  image.root_->directory = root_->directory.after(crash, fate, copies);
  image.capacity_ = capacity_;
  image.writes_sync = writes_sync;
  return image;
}

DiskSpace Filesystem::space() const {
  constexpr uint64_t kPlenty = 1024 * kGiB;
  if (!capacity_) {
    return {.capacity = kPlenty, .available = kPlenty};
  }
  return {.capacity = *capacity_,
          .available = *capacity_ - std::min(*capacity_, bytes_under(*root_))};
}

Result<void> Filesystem::check_room(const Inode& file, uint64_t size, std::string_view path) const {
  const uint64_t taken = block_ceil(file.file.contents().size());
  if (size > taken && block_ceil(size) - taken > space().available) {
    return system_error(ENOSPC, path);
  }
  return {};
}

void Filesystem::fail_when(Predicate matches, ErrorCode code) {
  MR_ASSERT(code == ErrorCode::kIo || code == ErrorCode::kNoSpace);
  fails_ = std::move(matches);
  failure_errno_ = code == ErrorCode::kIo ? EIO : ENOSPC;
}

void Filesystem::fail_write_or_sync(uint64_t skipped, ErrorCode code) {
  fail_when(
      [skipped, seen = uint64_t{0}](const Operation& operation) mutable {
        using enum Operation::Kind;
        const auto kind = operation.kind;
        return (kind == kWrite || kind == kSync || kind == kSyncDirectory) && seen++ == skipped;
      },
      code);
}

Result<void> Filesystem::begin(Operation operation) {
  operation.number = operations_++;
  if (hook_) {
    hook_(operation);
  }
  if (fails_ && fails_(operation)) {
    ++failures_;
    return system_error(failure_errno_, operation.path);
  }
  return {};
}

Result<Filesystem::Place> Filesystem::locate(std::string_view path) const {
  Place place{.parent = root_, .name = "", .inode = root_};
  for (std::string& name : names_in(path)) {
    if (!place.inode || !place.inode->is_directory) {
      return system_error(place.inode ? ENOTDIR : ENOENT, path);
    }
    if (name.size() > NAME_MAX) {
      return system_error(ENAMETOOLONG, path);
    }
    place.parent = place.inode;
    place.inode = place.parent->directory.find(name);
    place.name = std::move(name);
  }
  return place;
}

Result<Filesystem::Place> Filesystem::locate_existing(std::string_view path) const {
  Result<Place> place = locate(path);
  if (place && !place->inode) {
    return system_error(ENOENT, path);
  }
  return place;
}

Filesystem::Place Filesystem::expect(std::string_view path) const {
  Result<Place> place = locate_existing(path);
  require(place.has_value(), "the test names a file that does not exist", path);
  return std::move(*place);
}

bool Filesystem::exists(std::string_view path) const {
  return locate_existing(path).has_value();
}

std::vector<std::string> Filesystem::list(std::string_view path) const {
  const Place place = expect(path);
  std::vector<std::string> names;
  for (const auto& binding : place.inode->directory.names()) {
    names.push_back(binding.first);
  }
  return names;
}

uint64_t Filesystem::size(std::string_view path) const {
  return expect(path).inode->file.contents().size();
}

std::string Filesystem::read(std::string_view path) const {
  return expect(path).inode->file.contents().read(0, SIZE_MAX);
}

void Filesystem::overwrite(std::string_view path, uint64_t position, std::string_view bytes) {
  expect(path).inode->file.overwrite(position, bytes);
}

void Filesystem::flip_bit(std::string_view path, uint64_t position) {
  std::string byte = expect(path).inode->file.contents().read(position, 1);
  require(!byte.empty(), "the test flips a bit beyond the end", path);
  byte[0] ^= 1;
  overwrite(path, position, byte);
}

void Filesystem::resize(std::string_view path, uint64_t size) {
  expect(path).inode->file.resize(size);
}

void Filesystem::remove(std::string_view path) {
  const Place place = expect(path);
  bind_durably(*place.parent, place.name, nullptr);
}

void Filesystem::put(std::string_view path, std::string_view contents) {
  const std::vector<std::string> names = names_in(path);
  std::shared_ptr<Inode> inode = root_;
  for (const std::string& name : names) {
    const std::shared_ptr<Inode> parent = inode;
    inode = parent->directory.find(name);
    if (!inode) {
      inode = std::make_shared<Inode>();
      inode->is_directory = &name != &names.back();
      bind_durably(*parent, name, inode);
    }
  }
  inode->file.resize(0);
  inode->file.overwrite(0, contents);
}

}  // namespace millrace::sim
