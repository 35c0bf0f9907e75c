#pragma once

#include <string>

#include "bench/report/document.h"
#include "bench/tune/tuner.h"

namespace millrace::bench {

struct TuningReport {
  const Tuning& tuning;  ///< It must have a run.
  const Setup& setup;
  std::string broker_advice;  ///< How to give the broker its settings.
  std::string client_file;
  std::string bench_command;  ///< It measures the chosen settings as the tuner did.

  [[nodiscard]] Document document() const;
  [[nodiscard]] std::string json() const;
};

}  // namespace millrace::bench
