#include "tests/sim/inode.h"

#include <algorithm>
#include <set>

namespace millrace::sim {
namespace {

void bind_names(const Names& bindings, Names& names) {
  for (const auto& [name, inode] : bindings) {
    if (inode) {
      names[name] = inode;
    } else {
      names.erase(name);
    }
  }
}

Names copy_names(Names names, Crash crash, Fate& fate, StoredDirectory::Copies& copies) {
  for (auto& [name, inode] : names) {
    if (!inode) {
      continue;
    }
    std::shared_ptr<Inode>& copy = copies[inode.get()];
    if (!copy) {
      copy = std::make_shared<Inode>();
      copy->is_directory = inode->is_directory;
      copy->modified = inode->modified;
      copy->file = inode->file.after(crash, fate);
      copy->directory = inode->directory.after(crash, fate, copies);
    }
    inode = copy;
  }
  return names;
}

}  // namespace

std::shared_ptr<Inode> StoredDirectory::find(const std::string& name) const {
  const auto found = visible_.find(name);
  return found == visible_.end() ? nullptr : found->second;
}

void StoredDirectory::change(Names bindings) {
  bind_names(bindings, visible_);
  unsynced_.push_back(std::move(bindings));
}

void StoredDirectory::finish_sync(uint64_t mark) {
  for (; changes_synced_ < mark; ++changes_synced_) {
    bind_names(unsynced_.front(), durable_);
    unsynced_.pop_front();
  }
}

// Changes survive in any combination, except that one cannot build on a name that was undone.
Names StoredDirectory::spared_by(Fate& fate) const {
  Names names = durable_;
  std::set<std::string> undone;
  const auto is_undone = [&](const auto& binding) { return undone.contains(binding.first); };
  for (const Names& bindings : unsynced_) {
    if (std::ranges::none_of(bindings, is_undone) && fate.spares()) {
      bind_names(bindings, names);
      continue;
    }
    for (const auto& binding : bindings) {
      undone.insert(binding.first);
    }
  }
  return names;
}

StoredDirectory StoredDirectory::after(Crash crash, Fate& fate, Copies& copies) const {
  StoredDirectory image;
  if (crash == Crash::kPowerCut) {
    image.visible_ = image.durable_ = copy_names(spared_by(fate), crash, fate, copies);
    return image;
  }
  image.visible_ = image.durable_ = copy_names(durable_, crash, fate, copies);
  for (const Names& bindings : unsynced_) {
    image.change(copy_names(bindings, crash, fate, copies));
  }
  return image;
}

}  // namespace millrace::sim
