#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "core/io/disk.h"
#include "tests/sim/seeded_random.h"
#include "tests/sim/sparse_bytes.h"

namespace millrace::sim {

enum class Crash {
  kProcessKilled,  ///< Finished operations stay, and are as unsynced as they were.
  kPowerCut,       ///< What was not synced may be lost.
};

/// Decides what one crash spares. Crashes differ: some spare nothing, some half, some nearly all.
class Fate {
 public:
  explicit Fate(uint64_t seed) : random_(seed), percent_spared_(45 * random_.below(3)) {}

  bool spares() { return random_.percent(percent_spared_); }
  bool tears() { return percent_spared_ > 0 && random_.one_in(3); }
  bool spares_sector() { return random_.one_in(2); }

 private:
  SeededRandom random_;
  uint64_t percent_spared_;
};

/// A file's bytes as readers see them, and as a power cut may leave them.
class StoredFile {
 public:
  static constexpr size_t kSectorBytes = 512;

  [[nodiscard]] const SparseBytes& contents() const { return visible_; }

  /// Whether a write in flight touches the range.
  [[nodiscard]] bool is_writing(uint64_t position, uint64_t length) const;

  /// A write is in flight from start_write() until one of the next two, which name its position.
  void start_write(uint64_t position, std::shared_ptr<const std::string> bytes);
  void finish_write(uint64_t position, Sync sync);
  void fail_write(uint64_t position, Fate& fate);

  void truncate(uint64_t size);
  void grow(uint64_t size);

  /// A sync covers the changes that had finished when it started: those before this mark.
  [[nodiscard]] uint64_t mark() const { return changes_made_; }
  void finish_sync(uint64_t mark);

  /// As on Linux, the writes that a failed sync loses stay readable until drop_cache(), and no
  /// later sync brings them back.
  void fail_sync(Fate& fate);
  void drop_cache();

  /// Changes the medium itself.
  void overwrite(uint64_t position, std::string_view bytes);
  void resize(uint64_t size);

  [[nodiscard]] StoredFile after(Crash crash, Fate& fate) const;

 private:
  struct Change {
    enum class Kind { kWrite, kSyncedWrite, kTruncate, kGrow };
    Kind kind;
    uint64_t position;  ///< Or the size.
    std::shared_ptr<const std::string> bytes;
    uint64_t number = 0;

    void apply_to(SparseBytes& file) const;

    /// Appends what may be left of this change if it is interrupted.
    void add_remains(Fate& fate, std::deque<Change>& remains) const;
  };

  void make(Change change);

  SparseBytes visible_;
  SparseBytes durable_;
  std::deque<Change> unsynced_;  ///< What leads from `durable_` to `visible_`, in order.
  uint64_t changes_made_ = 0;
  std::map<uint64_t, std::shared_ptr<const std::string>> in_flight_;
};

}  // namespace millrace::sim
