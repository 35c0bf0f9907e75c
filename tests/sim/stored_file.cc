#include "tests/sim/stored_file.h"

#include <algorithm>
#include <utility>

namespace millrace::sim {

void StoredFile::Change::apply_to(SparseBytes& file) const {
  if (bytes) {
    file.write(position, *bytes);
  } else if (kind == Kind::kTruncate || position > file.size()) {
    file.resize(position);
  }
}

void StoredFile::Change::add_remains(Fate& fate, std::deque<Change>& remains) const {
  if (kind != Kind::kWrite || !fate.tears()) {
    if (kind == Kind::kSyncedWrite || fate.spares()) {
      remains.push_back(*this);
    }
    return;
  }
  const uint64_t end = position + bytes->size();
  for (uint64_t start = position; start < end;) {
    const size_t length = kSectorBytes - start % kSectorBytes;
    if (fate.spares_sector()) {
      auto sector = std::make_shared<const std::string>(*bytes, start - position, length);
      remains.push_back({Kind::kWrite, start, std::move(sector), number});
    }
    start += length;
  }
  // The new size can reach the device without the bytes.
  if (fate.spares_sector()) {
    remains.push_back({Kind::kGrow, end, nullptr, number});
  }
}

bool StoredFile::is_writing(uint64_t position, uint64_t length) const {
  return std::ranges::any_of(in_flight_, [&](const auto& write) {
    return write.first < position + length && position < write.first + write.second->size();
  });
}

void StoredFile::start_write(uint64_t position, std::shared_ptr<const std::string> bytes) {
  in_flight_.emplace(position, std::move(bytes));
}

void StoredFile::finish_write(uint64_t position, Sync sync) {
  make({sync == Sync::kYes ? Change::Kind::kSyncedWrite : Change::Kind::kWrite, position,
        in_flight_.extract(position).mapped()});
}

void StoredFile::fail_write(uint64_t position, Fate& fate) {
  const Change write{Change::Kind::kWrite, position, in_flight_.extract(position).mapped()};
  std::deque<Change> remains;
  write.add_remains(fate, remains);
  for (Change& change : remains) {
    make(std::move(change));
  }
}

void StoredFile::truncate(uint64_t size) {
  make({Change::Kind::kTruncate, size, nullptr});
}

void StoredFile::grow(uint64_t size) {
  make({Change::Kind::kGrow, size, nullptr});
}

void StoredFile::make(Change change) {
  change.number = changes_made_++;
  change.apply_to(visible_);
  if (change.kind == Change::Kind::kSyncedWrite && unsynced_.empty()) {
    change.apply_to(durable_);
  } else {
    unsynced_.push_back(std::move(change));
  }
}

void StoredFile::finish_sync(uint64_t mark) {
  for (; !unsynced_.empty() && unsynced_.front().number < mark; unsynced_.pop_front()) {
    unsynced_.front().apply_to(durable_);
  }
}

void StoredFile::fail_sync(Fate& fate) {
  for (const Change& change : std::exchange(unsynced_, {})) {
    if (change.kind == Change::Kind::kWrite) {
      change.add_remains(fate, unsynced_);
      unsynced_.push_back(
          {Change::Kind::kGrow, change.position + change.bytes->size(), nullptr, change.number});
    } else {
      unsynced_.push_back(change);
    }
  }
}

void StoredFile::drop_cache() {
  visible_ = durable_;
  for (const Change& change : unsynced_) {
    change.apply_to(visible_);
  }
}

void StoredFile::overwrite(uint64_t position, std::string_view bytes) {
  make({Change::Kind::kSyncedWrite, position, std::make_shared<const std::string>(bytes)});
}

void StoredFile::resize(uint64_t size) {
  truncate(size);
  finish_sync(mark());
}

StoredFile StoredFile::after(Crash crash, Fate& fate) const {
  StoredFile image = *this;
  while (!image.in_flight_.empty()) {
    image.fail_write(image.in_flight_.begin()->first, fate);
  }
  if (crash == Crash::kPowerCut) {
    for (const Change& change : std::exchange(image.unsynced_, {})) {
      change.add_remains(fate, image.unsynced_);
    }
    image.finish_sync(image.mark());
    image.drop_cache();
  }
  return image;
}

}  // namespace millrace::sim
