#include "bench/rig/scrape.h"

#include <httplib.h>

#include <array>
#include <cinttypes>
#include <sstream>

namespace millrace::bench {

std::vector<ShardCounters> scrape(const Endpoint& metrics) {
  constexpr std::string_view kSuffix = "_total";
  constexpr time_t kPatienceSeconds = 2;
  httplib::Client client(metrics.host, metrics.port);
  client.set_connection_timeout(kPatienceSeconds);
  client.set_read_timeout(kPatienceSeconds);
  const httplib::Result response = client.Get("/metrics?survey=no");

  std::vector<ShardCounters> shards;
  std::istringstream lines(response ? response->body : "");
  for (std::string line; std::getline(lines, line);) {
    std::array<char, 64> letters{};
    size_t shard = 0;
    uint64_t value = 0;
    if (std::sscanf(line.c_str(), "millrace_%63[a-z_]{shard=\"%3zu\"} %" SCNu64, letters.data(),
                    &shard, &value) == 3) {
      const std::string name = letters.data();
      shards.resize(std::max(shards.size(), shard + 1));
      shards[shard][name.substr(0, name.rfind(kSuffix))] = value;
    }
  }
  return shards;
}

}  // namespace millrace::bench
