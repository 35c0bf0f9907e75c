#include "bench/workload/feed.h"

#include <algorithm>
#include <cmath>

namespace millrace::bench {
namespace {

/// The default of Kafka's max.request.size.
constexpr size_t kLingeringRequestBytes = kMiB;

size_t team_size(const Workload& workload, const Seat& seat) {
  return (workload.producers - (seat.producer % seat.teams) + seat.teams - 1) / seat.teams;
}

/// The stream of a feed's records: where each goes, and when it arrives.
class Arrivals {
 public:
  /// Without keys it moves on to the next partition after `stay` calls of advance(). Producers
  /// take turns at intervals of `stagger_records`.
  Arrivals(const Workload& workload, const KeySpace& keys, const Seat& seat, Instant start,
           size_t stay, size_t stagger_records)
      : partitions_(seat.partitions),
        start_(start),
        stay_(stay),
        lead_records_(static_cast<double>(stagger_records * seat.producer) /
                      static_cast<double>(workload.producers)),
        place_(seat.producer / seat.teams * partitions_.size() / team_size(workload, seat)),
        random_(seat.producer) {
    for (size_t place = 0; place < partitions_.size(); ++place) {
      const double share = keys.share(partitions_[place]);
      share_ += share;
      if (keys.has_keys() && share > 0) {
        lottery_.add(place, share);
      }
    }
    if (workload.is_paced() && share_ > 0) {
      interval_ns_ = 1e9 * static_cast<double>(team_size(workload, seat)) /
                     (share_ * static_cast<double>(workload.records_per_s));
    }
    if (lottery_.total() > 0) {
      advance();
    }
  }

  /// Of record number `record`; kNever if no key leads here, or hardly any.
  [[nodiscard]] Instant time_of(uint64_t record) const {
    const double wait_ns = (static_cast<double>(record) + lead_records_) * interval_ns_;
    const bool comes = share_ > 0 && wait_ns < static_cast<double>(Duration::max().count()) / 2;
    return comes ? start_ + Duration(std::llround(wait_ns)) : kNever;
  }

  /// An index into the seat's partitions.
  [[nodiscard]] size_t place() const { return place_; }
  [[nodiscard]] PartitionIndex partition() const { return partitions_[place_]; }

  void advance() {
    if (lottery_.total() > 0) {
      place_ = lottery_.draw(random_);
    } else if (++stayed_ == stay_) {
      stayed_ = 0;
      place_ = place_ + 1 == partitions_.size() ? 0 : place_ + 1;
    }
  }

 private:
  std::span<const PartitionIndex> partitions_;
  Instant start_;
  size_t stay_;
  double lead_records_;
  size_t place_;
  size_t stayed_ = 0;
  double share_ = 0;
  double interval_ns_ = 0;
  Lottery<size_t> lottery_;
  std::mt19937_64 random_;
};

/// Full batches, whose records arrive together.
class WholeBatchFeed final : public Feed {
 public:
  WholeBatchFeed(const Workload& workload, const KeySpace& keys, const Seat& seat, Instant start)
      : is_paced_(workload.is_paced()),
        records_(static_cast<uint32_t>(workload.records_per_batch())),
        batches_(std::min(workload.batches_per_request, seat.partitions.size())),
        arrivals_(workload, keys, seat, start, 1, batches_ * records_),
        last_requests_(seat.partitions.size()) {}

  [[nodiscard]] size_t window() const override { return is_paced_ ? kOpenWindow : kClientWindow; }
  [[nodiscard]] Instant due() override { return arrivals_.time_of(sent_records_); }

  // A request ends early where keys lead to one of its partitions again.
  void take(Instant now, std::vector<Lot>& lots) override {
    const Instant arrived = is_paced_ ? due() : now;
    lots.clear();
    ++requests_;
    while (lots.size() < batches_ &&
           std::exchange(last_requests_[arrivals_.place()], requests_) != requests_) {
      lots.push_back({arrivals_.partition(), records_, arrived, arrived});
      sent_records_ += records_;
      arrivals_.advance();
    }
  }

 private:
  bool is_paced_;
  uint32_t records_;
  size_t batches_;
  Arrivals arrivals_;
  std::vector<uint32_t> last_requests_;  ///< By place.
  uint32_t requests_ = 0;
  uint64_t sent_records_ = 0;
};

/// Gathers records that arrive one by one, as a real client does. A request is due once a batch is
/// full or its oldest record has lingered, and takes what has arrived by the time that it can go.
class LingeringFeed final : public Feed {
 public:
  LingeringFeed(const Workload& workload, const KeySpace& keys, const Seat& seat, Instant start)
      : linger_(*workload.linger),
        batch_records_(workload.records_per_batch()),
        request_records_(std::max(batch_records_, kLingeringRequestBytes / workload.record_bytes)),
        arrivals_(workload, keys, seat, start, batch_records_, 1),
        lot_numbers_(seat.partitions.size()) {}

  [[nodiscard]] Instant due() override {
    if (open_.empty()) {
      const Instant first = arrivals_.time_of(next_record_);
      due_ = first == kNever ? kNever : first + linger_;
      while (first != kNever && gather(due_)) {
        if (has_full_batch_ || gathered_ == request_records_) {
          due_ = arrivals_.time_of(next_record_ - 1);
          break;
        }
      }
    }
    return due_;
  }

  void take(Instant now, std::vector<Lot>& lots) override {
    while (gather(now)) {
    }
    for (const size_t place : open_places_) {
      lot_numbers_[place] = 0;
    }
    lots.swap(open_);
    open_.clear();
    open_places_.clear();
    gathered_ = 0;
    has_full_batch_ = false;
  }

 private:
  /// Adds the next record, if it arrives by `time` and has room.
  bool gather(Instant time) {
    const Instant arrival = arrivals_.time_of(next_record_);
    uint32_t& number = lot_numbers_[arrivals_.place()];
    if (arrival > time || gathered_ == request_records_ ||
        (number > 0 && open_[number - 1].records == batch_records_)) {
      return false;
    }
    if (number == 0) {
      open_.push_back({.partition = arrivals_.partition(), .oldest = arrival});
      open_places_.push_back(arrivals_.place());
      number = static_cast<uint32_t>(open_.size());
    }
    Lot& lot = open_[number - 1];
    lot.newest = arrival;
    has_full_batch_ |= ++lot.records == batch_records_;
    ++gathered_;
    ++next_record_;
    arrivals_.advance();
    return true;
  }

  Duration linger_;
  size_t batch_records_;
  size_t request_records_;
  Arrivals arrivals_;
  std::vector<uint32_t> lot_numbers_;  ///< By place: 0, or one more than an index into `open_`.
  std::vector<Lot> open_;
  std::vector<size_t> open_places_;
  size_t gathered_ = 0;
  bool has_full_batch_ = false;
  uint64_t next_record_ = 0;
  Instant due_{};
};

class QuotaFeed final : public Feed {
 public:
  QuotaFeed(const Workload& workload, std::span<const uint64_t> quotas, const Seat& seat,
            Instant start)
      : batch_records_(workload.records_per_batch()), start_(start) {
    const size_t team = team_size(workload, seat);
    const size_t rank = seat.producer / seat.teams;
    for (const PartitionIndex partition : seat.partitions) {
      if (const uint64_t records = (quotas[partition.value] + rank) / team; records > 0) {
        debts_.push_back({partition, records});
      }
    }
    next_ = rank * debts_.size() / team;
  }

  [[nodiscard]] Instant due() override { return debts_.empty() ? kNever : start_; }

  void take(Instant now, std::vector<Lot>& lots) override {
    next_ %= debts_.size();
    Debt& debt = debts_[next_++];
    const auto records = static_cast<uint32_t>(std::min(debt.records, batch_records_));
    lots.assign(1, {debt.partition, records, now, now});
    debt.records -= records;
    if (debt.records == 0) {
      debt = debts_.back();
      debts_.pop_back();
    }
  }

 private:
  struct Debt {
    PartitionIndex partition;
    uint64_t records = 0;
  };

  uint64_t batch_records_;
  Instant start_;
  std::vector<Debt> debts_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Feed> make_feed(const Workload& workload, const KeySpace& keys, const Seat& seat,
                                Instant start) {
  if (workload.lingers()) {
    return std::make_unique<LingeringFeed>(workload, keys, seat, start);
  }
  return std::make_unique<WholeBatchFeed>(workload, keys, seat, start);
}

std::unique_ptr<Feed> make_quota_feed(const Workload& workload, std::span<const uint64_t> quotas,
                                      const Seat& seat, Instant start) {
  return std::make_unique<QuotaFeed>(workload, quotas, seat, start);
}

}  // namespace millrace::bench
