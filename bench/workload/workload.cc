#include "bench/workload/workload.h"

#include <algorithm>
#include <array>

#include "bench/report/text.h"
#include "core/record/record_fields.h"
#include "engine/api/catalog.h"

namespace millrace::bench {
namespace {

Result<void> check_range(std::string_view flag, size_t value, size_t least, size_t most) {
  if (value < least || value > most) {
    return make_error(ErrorCode::kInvalidArgument, "{} is {}, but must be from {} to {}", flag,
                      value, least, most);
  }
  return {};
}

Result<void> check_memory(const Workload& workload) {
  const size_t request_bytes = workload.batches_per_request * workload.batch_wire_bytes_max();
  if (request_bytes > Workload::kRequestBytesMax) {
    return make_error(ErrorCode::kInvalidArgument,
                      "a request would exceed {} MiB: lower --record-size, --batch-size or "
                      "--batches-per-request",
                      Workload::kRequestBytesMax / kMiB);
  }
  constexpr size_t kFeedBytesPerPartition = 20;
  const size_t producer_bytes = request_bytes + (workload.partitions * kFeedBytesPerPartition);
  if (producer_bytes * workload.producers > Workload::kGeneratorBytesMax) {
    return make_error(ErrorCode::kInvalidArgument,
                      "the producers would take over {} GiB of memory: lower "
                      "--producers, --partitions or --batch-size",
                      Workload::kGeneratorBytesMax / kGiB);
  }
  return {};
}

Result<void> check_times(const Workload& workload) {
  if (workload.duration <= Duration::zero() || workload.duration > Workload::kDurationMax) {
    return Error{ErrorCode::kInvalidArgument, "--duration must be above 0 and at most 365d"};
  }
  if (workload.warmup > Workload::kDurationMax) {
    return Error{ErrorCode::kInvalidArgument, "--warmup must be from 0 to 365d"};
  }
  if (workload.linger > Workload::kLingerMax) {
    return Error{ErrorCode::kInvalidArgument, "--linger must be from 0 to 1m"};
  }
  if (workload.max_p99 <= Duration::zero()) {
    return Error{ErrorCode::kInvalidArgument, "--max-p99 must be above 0"};
  }
  return {};
}

Result<void> check_course(const Workload& workload) {
  if (workload.course != Course::kSteady && workload.acks == Acks::kNone) {
    return Error{ErrorCode::kInvalidArgument,
                 "--acks 0: a backlog, a ramp and retention need acknowledgements; use 1 or all"};
  }
  if (workload.course == Course::kBacklog && workload.consumers == 0) {
    return Error{ErrorCode::kInvalidArgument, "--consumers must be at least 1 to read a backlog"};
  }
  return {};
}

std::string describe_values(const Workload& workload) {
  std::string text = workload.record_range ? fmt::format("{} to {} B", workload.record_range->least,
                                                         workload.record_range->most)
                                           : fmt::format("{} B", workload.record_bytes);
  if (workload.payloads) {
    text += " from " + workload.payloads->path();
  }
  return text;
}

}  // namespace

std::string_view name_of(Acks acks) {
  if (acks == Acks::kAll) {
    return "all";
  }
  return acks == Acks::kLeader ? "1" : "0";
}

std::string_view name_of(Codec codec) {
  constexpr std::array kNames{"none", "gzip", "snappy", "lz4", "zstd"};
  return kNames.at(static_cast<size_t>(codec));
}

size_t Workload::records_per_batch() const {
  return std::max<size_t>(batch_bytes / record_bytes, 1);
}

size_t Workload::batch_wire_bytes_max() const {
  constexpr int64_t kOneByteFields = 4;  // Attributes, time, the key's length, the header count.
  const auto count = static_cast<int64_t>(records_per_batch());
  const auto value = static_cast<int64_t>(record_bytes);
  const int64_t key = keys > 0 ? kKeyBytes : 0;
  const int64_t body = kOneByteFields + varint_size(count) + key + varint_size(value) + value;
  return kBatchHeaderBytes + count * (varint_size(body) + body);
}

Result<void> Workload::validate() const {
  MR_TRY(check_range("--partitions", partitions, 1, kPartitionsMax));
  MR_TRY(check_range("--replicas", nodes(), 1, kReplicasMax));
  MR_TRY(check_range("--producers", producers, 1, kClientsMax));
  MR_TRY(check_range("--consumers", consumers, 0, std::min(partitions, kClientsMax)));
  MR_TRY(check_range("--record-size", record_range ? record_range->most : record_bytes, 1,
                     kRequestBytesMax));
  MR_TRY(check_range("--batch-size", batch_bytes, 0, kRequestBytesMax));
  MR_TRY(check_range("--batches-per-request", batches_per_request, 1, partitions));
  MR_TRY(check_range("--keys", keys, 0, kKeysMax));
  if (skew > kSkewMax || (skew > 0 && keys == 0)) {
    return make_error(ErrorCode::kInvalidArgument,
                      "--skew must be from 0 to {:g}, and needs --keys", kSkewMax);
  }
  MR_TRY(check_times(*this));
  MR_TRY(check_course(*this));
  return check_memory(*this);
}

std::string Workload::describe() const {
  std::vector<std::string> parts{counted(partitions, "partition") +
                                     (replicas > 1 ? fmt::format(" of {} replicas", replicas) : ""),
                                 counted(producers, "producer"), counted(consumers, "consumer")};
  if (lingers()) {
    parts.push_back(fmt::format("batches of up to {} x {} that linger {}", records_per_batch(),
                                describe_values(*this), time_text(*linger)));
  } else {
    parts.push_back(fmt::format("{} of {} x {} a request",
                                counted(batches_per_request, "batch", "batches"),
                                records_per_batch(), describe_values(*this)));
  }
  if (keys > 0) {
    parts.push_back(fmt::format("{} with skew {:g}", counted(keys, "key"), skew));
  }
  parts.push_back(fmt::format("acks={}", name_of(acks)));
  if (codec != Codec::kNone) {
    parts.emplace_back(name_of(codec));
  }
  if (course == Course::kBacklog) {
    parts.push_back("a backlog of " + size_text(static_cast<double>(backlog_bytes)));
  }
  if (course == Course::kRamp) {
    parts.emplace_back("rising rates");
  } else {
    parts.push_back(is_paced() ? fmt::format("{} records/s", records_per_s) : "unpaced");
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace millrace::bench
