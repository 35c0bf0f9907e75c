#include <fmt/chrono.h>

#include <algorithm>

#include "cli/inspect_output.h"
#include "cli/output.h"

namespace millrace {
namespace {

std::string iso_time(Timestamp time) {
  constexpr int64_t kYear10000Ms = 253'402'300'800'000;
  if (time.value < 0 || time.value >= kYear10000Ms) {
    return time == kNoTimestamp ? "-" : std::to_string(time.value);
  }
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::time_t{time.value / 1000}),
                     time.value % 1000);
}

std::string in_quotes(std::optional<Bytes> bytes) {
  return bytes ? '"' + escaped(as_text(*bytes), "\"\\") + '"' : "null";
}

SegmentReport total_of(const PartitionReport& partition) {
  SegmentReport total{.base = partition.start, .end = partition.end};
  for (const SegmentReport& segment : partition.segments) {
    total.bytes += segment.bytes;
    total.journal_only_bytes += segment.journal_only_bytes;
    total.batches += segment.batches;
    total.records += segment.records;
    total.first_time = total.first_time == kNoTimestamp ? segment.first_time : total.first_time;
    total.latest_time = std::max(total.latest_time, segment.latest_time);
  }
  return total;
}

TableRow row_of(TableRow row, const SegmentReport& span, bool counted) {
  row.insert(row.end(), {std::to_string(span.base.value), std::to_string(span.end.value),
                         std::to_string(span.bytes), std::to_string(span.journal_only_bytes),
                         iso_time(span.first_time), iso_time(span.latest_time)});
  if (counted) {
    row.insert(row.end(), {std::to_string(span.batches), std::to_string(span.records)});
  }
  return row;
}

}  // namespace

std::string inspection_table(std::string_view path, const Inspection& inspection) {
  std::string text = printable(path);
  if (inspection.stopped_cleanly && !inspection.in_use) {
    text += *inspection.stopped_cleanly
                ? ": stopped cleanly"
                : ": not stopped cleanly; shown as the next start will find it";
  }
  std::vector<TableRow> rows{inspection.is_data_directory ? TableRow{"PARTITION", "SEGMENTS"}
                                                          : TableRow{"SEGMENT"}};
  rows[0].insert(rows[0].end(),
                 {"START", "END", "BYTES", "JOURNAL-ONLY", "FIRST TIME", "LATEST TIME"});
  if (inspection.counted) {
    rows[0].insert(rows[0].end(), {"BATCHES", "RECORDS"});
  }
  for (const PartitionReport& partition : inspection.partitions) {
    if (inspection.is_data_directory) {
      rows.push_back(row_of({printable(partition.name), std::to_string(partition.segments.size())},
                            total_of(partition), inspection.counted));
      continue;
    }
    for (SegmentReport segment : partition.segments) {
      std::string name = fmt::format("{:020}", segment.base.value);
      segment.base = std::clamp(partition.start, segment.base, std::max(segment.base, segment.end));
      rows.push_back(row_of({std::move(name)}, segment, inspection.counted));
    }
  }
  return text + '\n' + aligned_rows(rows, [](size_t column) { return column > 0; });
}

std::string findings_text(const Inspection& inspection, bool verified) {
  std::string text;
  if (inspection.in_use) {
    text += "note: a running node holds the lock, so what looks damaged may just be changing\n";
  }
  for (const Finding& finding : inspection.findings) {
    text += fmt::format("{}: {}{}{}: {}\n", finding.is_damage ? "damage" : "note",
                        printable(finding.path),
                        finding.byte ? fmt::format(", byte {}", *finding.byte) : "",
                        finding.offset ? fmt::format(", offset {}", finding.offset->value) : "",
                        printable(finding.text));
  }
  if (std::ranges::any_of(inspection.findings, &Finding::is_damage)) {
    text += inspection.is_cut_file
                ? "These bytes were cut out of their log, so there is nothing to repair.\n"
                : "Restore the damaged files, or see what `millrace inspect --repair FOLDER` would "
                  "give up.\n";
  } else if (verified) {
    text += "No damage found.\n";
  }
  return text;
}

std::string record_line(std::string_view partition, const StoredRecord& record) {
  std::string line =
      fmt::format("{} {} {} key={} value={}", printable(partition), record.offset.value,
                  iso_time(record.timestamp), in_quotes(record.key), in_quotes(record.value));
  record.for_each_header([&line](Bytes key, std::optional<Bytes> value) {
    line += fmt::format(" {}={}", in_quotes(key), in_quotes(value));
  });
  return line + '\n';
}

std::string repair_text(const std::vector<RepairStep>& steps) {
  std::string text = "A repair takes these steps:\n";
  for (const RepairStep& step : steps) {
    text += fmt::format("  {}: {}\n", printable(step.path), printable(step.text));
  }
  return text;
}

}  // namespace millrace
