#include "cli/bench/workload_flags.h"

#include <numeric>

#include "core/settings/units.h"

namespace millrace::bench {
namespace {

Result<SizeRange> parse_size_range(std::string_view text) {
  const size_t dash = text.find('-', 1);
  const auto least = parse_size(text.substr(0, dash));
  MR_TRY(least);
  const auto most = dash == std::string_view::npos ? least : parse_size(text.substr(dash + 1));
  MR_TRY(most);
  if (*least == 0 || *least > *most) {
    return Error{ErrorCode::kInvalidArgument, "a size must be at least 1, and a range must rise"};
  }
  return SizeRange{*least, *most};
}

Result<void> read_backlog(const Flags& flags, Workload& workload) {
  if (!flags.has("--backlog")) {
    return {};
  }
  MR_TRY(flags.read("--backlog", parse_size, workload.backlog_bytes));
  if (workload.backlog_bytes == 0 ||
      (workload.course != Course::kSteady && workload.course != Course::kBacklog)) {
    return wrong("--backlog", "it must be above 0, and does not go with ramp or retention");
  }
  workload.course = Course::kBacklog;
  workload.consumers = std::max<size_t>(workload.consumers, 1);
  return {};
}

}  // namespace

Result<void> WorkloadReader::alter(const Flags& flags, Workload& workload) {
  using enum Codec;
  const auto name = [](auto choice) { return name_of(choice); };
  const auto acks = one_of<Acks>({Acks::kNone, Acks::kLeader, Acks::kAll}, name);
  const auto codec = one_of<Codec>({kNone, kGzip, kSnappy, kLz4, kZstd}, name);
  MR_TRY(read_values(flags, workload));
  MR_TRY(read_backlog(flags, workload));
  MR_TRY(flags.read("--keys", parse_count, workload.keys));
  MR_TRY(flags.read("--skew", parse_real, workload.skew));
  MR_TRY(flags.read("--batch-size", parse_size, workload.batch_bytes));
  MR_TRY(flags.read("--linger", parse_duration, workload.linger));
  MR_TRY(flags.read("--partitions", parse_positive, workload.partitions));
  workload.batches_per_request = std::min(workload.batches_per_request, workload.partitions);
  MR_TRY(flags.read("--batches-per-request", parse_positive, workload.batches_per_request));
  MR_TRY(flags.read("--replicas", parse_positive, workload.replicas));
  MR_TRY(flags.read("--producers", parse_positive, workload.producers));
  MR_TRY(flags.read("--consumers", parse_count, workload.consumers));
  MR_TRY(flags.read("--rate", parse_count, workload.records_per_s));
  MR_TRY(flags.read("--acks", acks, workload.acks));
  MR_TRY(flags.read("--compression", codec, workload.codec));
  MR_TRY(flags.read("--max-p99", parse_duration, workload.max_p99));
  MR_TRY(flags.read("--duration", parse_duration, workload.duration));
  MR_TRY(flags.read("--warmup", parse_duration, workload.warmup));
  if (flags.has("--engine") && (workload.nodes() > 1 || workload.acks == Acks::kNone)) {
    return wrong("--engine", "it measures one replica, with --acks 1 or all");
  }
  return workload.validate();
}

Result<void> WorkloadReader::read_values(const Flags& flags, Workload& workload) {
  std::optional<SizeRange> sizes;
  std::optional<std::string> path;
  MR_TRY(flags.read("--record-size", parse_size_range, sizes));
  MR_TRY(flags.read("--payload-file", parse_path, path));
  if (sizes) {
    workload.record_bytes = std::midpoint(sizes->least, sizes->most);
    workload.record_range = sizes->least < sizes->most ? sizes : std::nullopt;
  }
  if (!path) {
    return {};
  }
  if (workload.record_range) {
    return wrong("--record-size", "a --payload-file is cut into lines, or pieces of one size");
  }
  const auto piece_bytes = sizes ? std::optional(sizes->least) : std::nullopt;
  std::shared_ptr<const Payloads>& payloads = payloads_[{*path, piece_bytes}];
  if (!payloads) {
    const auto read = Payloads::read(*path, piece_bytes);
    if (!read) {
      return wrong("--payload-file", read.error().message);
    }
    payloads = *read;
  }
  workload.payloads = payloads;
  workload.record_bytes = payloads->mean_bytes();
  return {};
}

}  // namespace millrace::bench
