#pragma once

#include <string>
#include <string_view>

#include "core/base/random.h"

namespace millrace {

std::string hmac_sha256(std::string_view key, std::string_view text);

/// Takes the same time wherever the two differ.
bool same_secret(std::string_view given, std::string_view expected);

/// 32 random bytes.
std::string fresh_nonce(Random& random);

}  // namespace millrace
