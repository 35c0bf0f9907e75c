#include "broker/metrics/counter_pages.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <type_traits>
#include <vector>

namespace millrace {
namespace {

double seconds_in(const Counter& nanoseconds) {
  return static_cast<double>(nanoseconds.value()) / 1e9;
}

uint64_t resident_bytes() {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * ::sysconf(_SC_PAGESIZE);
}

void write_request_times(Exposition& page, const Doors& doors) {
  page.begin_histogram("request_duration_seconds",
                       "From a request's arrival until its reply is sent.");
  for (size_t handler = 0; handler < kHandlers.size(); ++handler) {
    std::vector<const Distribution*> parts;
    for (const std::unique_ptr<Door>& door : doors) {
      for (const DoorCounters& counters : door->counters) {
        parts.push_back(&counters.request_us[handler]);
      }
    }
    const Handler& kind = *kHandlers[handler];
    if (&kind == &kProduceHandler || &kind == &kFetchHandler ||
        std::ranges::any_of(parts,
                            [](const Distribution* part) { return part->sum.value() > 0; })) {
      page.add(label("request", kind.api.name), parts, 1e6);
    }
  }
}

}  // namespace

void write_shards(Exposition& page, Shards shards, const std::deque<Pulse>& pulses) {
  const auto family = [&](std::string_view name, std::string_view help, const auto& value_of) {
    page.begin(name, help);
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      page.add(fmt::format("shard=\"{}\"", shard), value_of(shard));
    }
  };
  for (const CounterInfo& info : kCounters) {
    family(fmt::format("{}_total", info.name), info.text,
           [&](size_t shard) { return (shards[shard]->metrics.*info.counter).value(); });
  }
  family("shard_cpu_seconds_total", "CPU time of the shard's thread.",
         [&](size_t shard) { return seconds_in(pulses[shard].cpu_ns); });
  family("shard_stalls_total", "Times that it was held up for shard.stall.warning.ms.",
         [&](size_t shard) { return pulses[shard].stalls.value(); });
  family("shard_stalled_seconds_total", "How long those lasted.",
         [&](size_t shard) { return seconds_in(pulses[shard].stalled_ns); });
  family("shard_buffer_bytes", "Its buffers, caches and TLS sessions.",
         [&](size_t shard) { return pulses[shard].buffer_bytes.value(); });
  family("shard_budget_bytes", "Its share of the memory setting.",
         [&](size_t shard) { return shards[shard]->buffers.budget(); });
  page.begin("resident_memory_bytes", "The whole process's.");
  page.add("", resident_bytes());

  const auto histogram = [&](std::string_view name, std::string_view help,
                             Distribution Metrics::* member) {
    std::vector<const Distribution*> parts;
    for (const ShardContext* const shard : shards) {
      parts.push_back(&(shard->metrics.*member));
    }
    page.begin_histogram(name, help);
    page.add("", parts, 1);
  };
  histogram("batch_size_bytes", "Batches that were appended.", &Metrics::batch_bytes);
  histogram("flush_size_bytes", "What each flush has made durable.", &Metrics::flush_bytes);
}

void write_links(Exposition& page, const LinkBoard& links) {
  const std::vector<LinkBoard::Row> rows = links.rows();
  const auto family = [&](std::string_view name, std::string_view help, auto counter) {
    page.begin(name, help);
    for (const LinkBoard::Row& row : rows) {
      const std::string labels =
          fmt::format(R"(shard="{}",peer="{}")", row.shard.value, row.peer.value);
      if constexpr (!std::is_invocable_v<decltype(counter), LinkCounters>) {
        page.add(labels + R"(,transport="tcp")", (row.counters.tcp.*counter).value());
        page.add(labels + R"(,transport="dpdk")", (row.counters.dpdk.*counter).value());
      } else if (name.ends_with("_seconds")) {
        page.add(labels, seconds_in(row.counters.*counter));
      } else {
        page.add(labels, (row.counters.*counter).value());
      }
    }
  };
  using Way = LinkCounters::Way;
  family("link_channels", "Channels that send to the peer.", &Way::channels);
  family("link_sent_bytes_total", "Bytes of messages sent to the peer.", &Way::sent_bytes);
  family("link_received_bytes_total", "Bytes of messages from the peer.", &Way::received_bytes);
  family("link_resends_total", "Frames sent to the peer again.", &LinkCounters::resends);
  family("link_window_frames", "How many frames may be on their way to the shard.",
         &LinkCounters::window);
  family("link_round_trip_seconds", "The smoothed round trip of frames.",
         &LinkCounters::round_trip_ns);
}

void write_doors(Exposition& page, const Doors& doors) {
  const auto family = [&](std::string_view name, std::string_view help,
                          Counter DoorCounters::* counter) {
    page.begin(name, help);
    for (const std::unique_ptr<Door>& door : doors) {
      for (size_t shard = 0; const DoorCounters& counters : door->counters) {
        page.add(fmt::format(R"(shard="{}",listener="{}",protocol="{}")", shard++, door->name,
                             name_of(door->protocol)),
                 (counters.*counter).value());
      }
    }
  };
  family("client_connections", "Connections that are open.", &DoorCounters::connections);
  family("client_refusals_total", "Connections beyond a limit on their number.",
         &DoorCounters::refusals);
  family("client_failed_handshakes_total", "Connections that TLS or SASL has kept out.",
         &DoorCounters::failed_handshakes);
  family("client_evictions_total", "Connections closed for stalling while they held memory.",
         &DoorCounters::evictions);
  family("client_received_bytes_total", "Bytes of requests.", &DoorCounters::received_bytes);
  family("client_sent_bytes_total", "Bytes of replies.", &DoorCounters::sent_bytes);
  write_request_times(page, doors);

  page.begin("certificate_expiry_timestamp_seconds", "When the listener's certificate expires.");
  for (const std::unique_ptr<Door>& door : doors) {
    if (door->tls) {
      page.add(label("listener", door->name), door->tls->expiry());
    }
  }
}

}  // namespace millrace
