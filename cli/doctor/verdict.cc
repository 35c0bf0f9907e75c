#include "cli/doctor/verdict.h"

#include <algorithm>

#include "core/base/assert.h"

namespace millrace::doctor {

Verdict Check::ok(std::string found) const {
  return {name, Status::kOk, std::move(found), {}};
}

Verdict Check::note(std::string found, std::string fix) const {
  return {name, Status::kNote, std::move(found), std::move(fix)};
}

Verdict Check::problem(std::string found, std::string fix) const {
  return {name, Status::kProblem, std::move(found), std::move(fix)};
}

Verdict Check::failed(Status status, const Error& error) const {
  constexpr std::string_view kSeparator = "; ";
  const size_t end = error.message.rfind(kSeparator);  // The cause may quote a path that has one.
  MR_ASSERT(end != std::string::npos);
  return {name, status, error.message.substr(0, end),
          error.message.substr(end + kSeparator.size())};
}

std::string_view status_name(Status status) {
  if (status == Status::kOk) {
    return "ok";
  }
  return status == Status::kNote ? "note" : "problem";
}

int64_t count_of(const std::vector<Section>& sections, Status status) {
  int64_t count = 0;
  for (const Section& section : sections) {
    count += std::ranges::count(section.verdicts, status, &Verdict::status);
  }
  return count;
}

}  // namespace millrace::doctor
