#include "broker/metrics/exposition.h"

#include <cstdint>
#include <iterator>
#include <utility>

#include "core/base/escaping.h"

namespace millrace {

std::string label(std::string_view name, std::string_view value) {
  std::string unambiguous;
  for (size_t at = 0; at < value.size(); ++at) {
    unambiguous += value.substr(at).starts_with("\\x") ? "\\x5c" : value.substr(at, 1);
  }
  return fmt::format("{}=\"{}\"", name, escaped(escaped(unambiguous), "\\\""));
}

void Exposition::begin(std::string_view name, std::string_view help) {
  begin(name, help, name.ends_with("_total") ? "counter" : "gauge");
}

void Exposition::begin_histogram(std::string_view name, std::string_view help) {
  begin(name, help, "histogram");
}

void Exposition::begin(std::string_view name, std::string_view help, std::string_view type) {
  family_ = fmt::format("millrace_{}", name);
  family_start_ = text_.size();
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family_, help, type);
}

void Exposition::add(std::string_view labels, std::span<const Distribution* const> parts,
                     double per_unit) {
  uint64_t count = 0;
  for (size_t bucket = 0; bucket < Distribution::kBuckets; ++bucket) {
    for (const Distribution* const part : parts) {
      count += part->buckets[bucket].value();
    }
    const std::string bound =
        bucket + 1 == Distribution::kBuckets
            ? "+Inf"
            : fmt::to_string(static_cast<double>(uint64_t{1} << bucket) / per_unit);
    write("_bucket", fmt::format("{}{}le=\"{}\"", labels, labels.empty() ? "" : ",", bound),
          fmt::to_string(count));
  }
  double sum = 0;
  for (const Distribution* const part : parts) {
    sum += static_cast<double>(part->sum.value()) / per_unit;
  }
  write("_sum", labels, fmt::to_string(sum));
  write("_count", labels, fmt::to_string(count));
}

void Exposition::write(std::string_view suffix, std::string_view labels, std::string_view value) {
  fmt::format_to(std::back_inserter(text_), "{}{}{}{}{} {}\n", family_, suffix,
                 labels.empty() ? "" : "{", labels, labels.empty() ? "" : "}", value);
}

std::string Exposition::finish() && {
  begin("samples_left_out",
        "Samples that are missing from this page, since their family is too large.");
  add("", left_out_);
  return std::move(text_);
}

}  // namespace millrace
