#pragma once

#include <compare>
#include <functional>
#include <millrace/millrace.hpp>
#include <unordered_map>

#include "client.h"
#include "resp.h"

/// An entry's time and its offset. Times never go back, so ids rise as Redis's do.
struct EntryId {
  int64_t time = 0;
  int64_t offset = 0;

  [[nodiscard]] std::string text() const {
    return std::to_string(time) + '-' + std::to_string(offset);
  }
  auto operator<=>(const EntryId&) const = default;
};

/// Entries in the form of a reply.
struct Entries {
  size_t count = 0;
  std::string text;
  int64_t end = 0;  ///< The log's, when they were read.
};

/// A topic of one partition. An entry is a record, and its fields are that record's headers.
class Stream {
 public:
  explicit Stream(millrace::Partition partition);

  [[nodiscard]] const millrace::Partition& partition() const { return partition_; }

  /// Puts an entry aside for append(). The fields must last until then.
  void add(std::span<const std::string_view> fields, Reply reply);
  [[nodiscard]] bool has_added() const { return !added_.empty(); }

  /// Appends the added entries in as few batches as it can. `answered` is told of each reply.
  void append(const millrace::Queue& queue, const std::function<void(Client&)>& answered);

  [[nodiscard]] Entries range(EntryId first, EntryId last, size_t count_max) const;
  [[nodiscard]] int64_t length() const;

  /// Later entries have this id or a larger one, and earlier ones have a smaller.
  [[nodiscard]] EntryId next_id() const;

 private:
  struct Added {
    Reply reply;
    size_t field_count;
    size_t bytes;
  };

  millrace::Partition partition_;
  int64_t latest_time_;
  std::vector<millrace::Header> fields_;
  std::vector<Added> added_;
};

class Streams {
 public:
  explicit Streams(const millrace::Engine& engine) : engine_(engine) {}

  /// Null if there is none, and none is to be made.
  Stream* find(std::string_view key, bool create);

 private:
  const millrace::Engine& engine_;
  std::unordered_map<std::string, Stream> streams_;
};

/// Throws a Refusal if the call has failed.
millrace_result checked(const millrace::Result& result);
