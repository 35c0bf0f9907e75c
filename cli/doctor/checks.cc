#include "cli/doctor/checks.h"

#include "bench/report/host.h"
#include "bench/report/text.h"
#include "core/io/uring/uring_runtime.h"

namespace millrace::doctor {
namespace {

Verdict check_uring(const Patient& patient) {
  const Check check{"io-uring"};
  if (const Result<void> probed = probe_uring(patient.shard_count()); !probed) {
    return check.failed(Status::kProblem, probed.error());
  }
  return check.ok(fmt::format("{} with deferred completions, and every operation that a node uses",
                              bench::counted(patient.shard_count(), "ring")));
}

Verdict check_submission_polling() {
  const Check check{"sqpoll"};
  const Result<void> probed = probe_submission_polling();
  return probed ? check.ok("io.poll=sqpoll can be used")
                : check.failed(Status::kNote, probed.error());
}

}  // namespace

std::vector<Section> examine(const Patient& patient) {
  const bench::Host host = bench::describe_host({}, patient.files.root());
  Section kernel{.title = "Linux " + host.kernel, .verdicts = {check_uring(patient)}};
  const bool has_uring = kernel.verdicts.front().status == Status::kOk;
  if (has_uring) {
    kernel.verdicts.push_back(check_submission_polling());
  }

  std::vector<Section> sections{std::move(kernel)};
  for (const std::string& directory : patient.settings.directories()) {
    sections.push_back({.title = "Data directory " + directory,
                        .directory = directory,
                        .verdicts = check_directory(patient, directory, has_uring)});
  }
  sections.push_back({.title = "Limits, for " + bench::counted(patient.shard_count(), "shard"),
                      .verdicts = check_limits(patient)});
  sections.push_back({.title = fmt::format("Machine: {}, {}", bench::counted(host.cpu_count, "CPU"),
                                           host.cpu_model),
                      .verdicts = check_machine(patient)});
  sections.push_back(
      {.title = "DPDK, which only --transport dpdk and auto use", .verdicts = check_dpdk(patient)});
  return sections;
}

}  // namespace millrace::doctor
