#pragma once

#include <nlohmann/json.hpp>

#include "bench/report/heat_map.h"
#include "bench/report/report.h"

// What the result files of bench, tune and compare share. It is slow to compile.

namespace millrace::bench {

using Json = nlohmann::ordered_json;

/// Rises only if a name goes away or changes its meaning. docs/benchmarking.md lists the names.
constexpr int kJsonSchema = 1;

/// The first names of a result file.
Json json_header(std::string_view kind, const Setup& setup, std::string_view durability);

Json json_of(const Workload& workload);
Json json_of(const HeatMap& map);
Json json_of(const DeviceLimit& limit);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class Items, class Convert>
Json json_array(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) {
    array.push_back(std::invoke(convert, item));
  }
  return array;
}

/// U+FFFD replaces what is not UTF-8.
std::string json_line(const Json& json);

/// Indented, but with each array of plain values on one line.
std::string json_text(const Json& json);

}  // namespace millrace::bench
