#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "tests/sim/stored_file.h"

namespace millrace::sim {

struct Inode;
using Names = std::map<std::string, std::shared_ptr<Inode>>;

/// A directory's names as readers see them, and as a power cut may leave them.
class StoredDirectory {
 public:
  /// The copy of each inode that a crash image has reached so far.
  using Copies = std::map<const Inode*, std::shared_ptr<Inode>>;

  [[nodiscard]] const Names& names() const { return visible_; }
  [[nodiscard]] std::shared_ptr<Inode> find(const std::string& name) const;

  /// Binds the names, or removes those bound to null. A power cut undoes all of them or none.
  void change(Names bindings);

  [[nodiscard]] uint64_t mark() const { return changes_synced_ + unsynced_.size(); }
  void finish_sync(uint64_t mark);

  [[nodiscard]] StoredDirectory after(Crash crash, Fate& fate, Copies& copies) const;

 private:
  [[nodiscard]] Names spared_by(Fate& fate) const;

  Names visible_;
  Names durable_;
  std::deque<Names> unsynced_;
  uint64_t changes_synced_ = 0;
};

struct Inode {
  bool is_directory = false;
  StoredFile file;
  StoredDirectory directory;
  Timestamp modified;
  const File* lock_holder = nullptr;
};

}  // namespace millrace::sim
