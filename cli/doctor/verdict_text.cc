#include "cli/doctor/verdict_text.h"

#include "bench/report/text.h"
#include "core/base/columns.h"
#include "core/base/escaping.h"

namespace millrace::doctor {

std::string verdicts_text(const std::vector<Section>& sections) {
  std::string text;
  for (const Section& section : sections) {
    std::vector<TableRow> rows;
    for (const Verdict& verdict : section.verdicts) {
      rows.push_back(
          {"", std::string(status_name(verdict.status)), verdict.check, escaped(verdict.found)});
      if (!verdict.fix.empty()) {
        rows.push_back({"", "", "", "fix: " + escaped(verdict.fix)});
      }
    }
    text += fmt::format("{}\n{}\n", escaped(section.title),
                        aligned_rows(rows, [](size_t /*column*/) { return false; }));
  }
  return text + fmt::format("{}, {}.\n",
                            bench::counted(count_of(sections, Status::kProblem), "problem"),
                            bench::counted(count_of(sections, Status::kNote), "note"));
}

}  // namespace millrace::doctor
