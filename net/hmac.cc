#include "net/hmac.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <span>

#include "core/base/assert.h"
#include "core/base/bytes.h"

namespace millrace {

std::string hmac_sha256(std::string_view key, std::string_view text) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  const unsigned char* const made = HMAC(
      EVP_sha256(), key.empty() ? "" : key.data(), static_cast<int>(key.size()),
      reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), &length);
  MR_ASSERT(made != nullptr);
  return {digest.begin(), digest.begin() + length};
}

bool same_secret(std::string_view given, std::string_view expected) {
  return given.size() == expected.size() &&
         CRYPTO_memcmp(given.data(), expected.data(), expected.size()) == 0;
}

std::string fresh_nonce(Random& random) {
  std::array<uint64_t, 4> words{};
  for (uint64_t& word : words) {
    word = random.next();
  }
  return std::string(as_text(std::as_bytes(std::span(words))));
}

}  // namespace millrace
