#pragma once

#include <utility>

#include "core/base/result.h"

namespace millrace {

template <class... Args>
Error refuse_setting(fmt::format_string<Args...> format, Args&&... args) {
  return make_error(ErrorCode::kInvalidSetting, format, std::forward<Args>(args)...);
}

}  // namespace millrace
