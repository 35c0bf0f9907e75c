#pragma once

#include <map>
#include <set>
#include <string>

#include "core/base/result.h"

namespace millrace {

/// Why Kafka's files cannot be served as they are.
enum class Objection {
  kUncleanStop,
  kBlankDirectory,
  kSwapFile,
  kAbortedTransaction,
  kOpenTransaction,
  kOldFormat,
  kUnknownCodec,
  kBrokenBatch,
  kMissingPartition,
  kDuplicatePartition,
  kBadName,
  kConflictingIds,
  kBrokenCheckpoint,
};

/// Collects them, so that one refusal can name all.
class Objections {
 public:
  void add(Objection objection, std::string subject) {
    subjects_[objection].insert(std::move(subject));
  }

  /// If there are any, kUnsupported with each cause, a few of its subjects and what to do.
  [[nodiscard]] Result<void> verdict() const;

 private:
  std::map<Objection, std::set<std::string>> subjects_;
};

}  // namespace millrace
