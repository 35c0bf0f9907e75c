#pragma once

#include <string>
#include <vector>

#include "cli/doctor/verdict.h"

namespace millrace::doctor {

/// Safe for a terminal.
std::string verdicts_text(const std::vector<Section>& sections);

}  // namespace millrace::doctor
