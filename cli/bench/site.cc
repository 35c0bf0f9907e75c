#include "cli/bench/site.h"

#include "cli/client_properties.h"
#include "core/settings/addresses.h"
#include "core/settings/table.h"
#include "core/settings/units.h"

namespace millrace::bench {
namespace {

constexpr uint64_t kDataBytesMin = 64 * kMiB;

Result<Endpoint> parse_broker(std::string_view text) {
  const auto address = parse_broker_address(text);
  MR_TRY(address);
  return Endpoint{address->host, address->port};
}

Result<void> check_combination(const Flags& flags) {
  for (const char* flag : {"--brokers", "--transport", "--timeout", "-X", "-F"}) {
    if (flags.has("--engine") && flags.has(flag)) {
      return wrong(flag, "it is for brokers; leave it or --engine out");
    }
  }
  for (const char* flag : {"--server-pid", "--keep-topic"}) {
    if (flags.has(flag) && !flags.has("--brokers")) {
      return wrong(flag, "it needs --brokers");
    }
  }
  return {};
}

Result<void> read_data_directories(const Flags& flags, Site& site) {
  for (const std::string& directory : flags.values("--data-dir")) {
    if (directory.empty() || directory.find(',') != std::string::npos) {
      return wrong("--data-dir",
                   "a path may not be empty or hold a comma; repeat the flag for each drive");
    }
    site.data_directories.push_back(directory);
  }
  if (site.data_directories.size() > kLogDirsMax) {
    return wrong("--data-dir", fmt::format("it is given more than {} times", kLogDirsMax));
  }
  if (site.data_directories.empty() && site.has_own_broker()) {
    site.data_directories = {"."};
  }
  MR_TRY(flags.read("--max-data", parse_size, site.data_bytes_max));
  if (site.data_bytes_max.value_or(kDataBytesMin) < kDataBytesMin) {
    return wrong("--max-data", "it must be at least 64MiB");
  }
  return flags.read("--precondition", parse_size, site.precondition_bytes);
}

}  // namespace

Result<Site> read_site(const Flags& flags) {
  Site site{.engine = flags.has("--engine"),
            .probes = !flags.has("--no-probe"),
            .final_sync = flags.has("--final-sync"),
            .keep_topics = flags.has("--keep-topic")};
  MR_TRY(check_combination(flags));
  MR_TRY(flags.read_list("--brokers", parse_broker, site.brokers));
  MR_TRY(flags.read_list("--server-pid", parse_positive, site.server_processes));
  const auto properties = read_client_properties(flags.values("-F"), flags.values("-X"));
  auto security = properties ? ClientSecurity::from(*properties) : properties.error();
  MR_TRY(security);
  site.security = std::move(*security);
  MR_TRY(read_data_directories(flags, site));
  MR_TRY(flags.read("--cpus", parse_cpu_list, site.cpus.broker));
  MR_TRY(flags.read("--generator-cpus", parse_cpu_list, site.cpus.generator));
  MR_TRY(flags.read("--timeout", parse_duration, site.timeout));
  if (site.timeout < std::chrono::seconds(1) || site.timeout > std::chrono::days(1)) {
    return wrong("--timeout", "must be from 1s to 1d");
  }
  return site;
}

}  // namespace millrace::bench
