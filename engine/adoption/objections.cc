#include "engine/adoption/objections.h"

#include <vector>

#include "engine/some_of.h"

namespace millrace {
namespace {

struct Wording {
  std::string_view cause;
  std::string_view fix;
};

Wording wording_of(Objection objection) {
  constexpr std::string_view kRestart = "start Kafka on it, then stop it with SIGTERM";
  constexpr std::string_view kCopy =
      "move those topics' folders out, and copy their records over with a client";
  switch (objection) {
    case Objection::kUncleanStop:
      return {"No .kafka_cleanshutdown, so no clean stop, in", kRestart};
    case Objection::kBlankDirectory:
      return {"Nothing of Kafka's in",
              "mount its drive or correct the path; add a new directory after the first start"};
    case Objection::kSwapFile:
      return {"Leftover .swap files in", kRestart};
    case Objection::kAbortedTransaction:
      return {"Aborted transactions, which would be served as if committed, in", kCopy};
    case Objection::kOpenTransaction:
      return {"Open transactions in", "commit them under Kafka, or move those topics' folders out"};
    case Objection::kOldFormat:
      return {"Batches of magic 0 or 1 in", kCopy};
    case Objection::kUnknownCodec:
      return {"An unknown compression codec in", kCopy};
    case Objection::kBrokenBatch:
      return {"A broken batch in",
              "remove .kafka_cleanshutdown and let Kafka recover, or restore it"};
    case Objection::kMissingPartition:
      return {"Missing partitions in",
              "list all of the broker's log.dirs, or first reassign all partitions to this broker"};
    case Objection::kDuplicatePartition:
      return {"Two folders for", "move the wrong one out"};
    case Objection::kBadName:
      return {"No legal topic and partition in the name of", "move it out"};
    case Objection::kConflictingIds:
      return {"Conflicting topic ids in the partition.metadata of", "move the stale folders out"};
    case Objection::kBrokenCheckpoint:
      return {"Malformed text in", "restore it, or remove it to serve deleted records again"};
  }
  return {};
}

}  // namespace

Result<void> Objections::verdict() const {
  if (subjects_.empty()) {
    return {};
  }
  std::string message = "cannot take over Kafka's data, and nothing has been changed";
  for (const auto& [objection, subjects] : subjects_) {
    const Wording wording = wording_of(objection);
    const std::vector<std::string> names(subjects.begin(), subjects.end());
    message += fmt::format(". {} {}: {}", wording.cause, some_of(names), wording.fix);
  }
  return Error{ErrorCode::kUnsupported, std::move(message)};
}

}  // namespace millrace
