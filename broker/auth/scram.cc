#include "broker/auth/scram.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/settings/units.h"
#include "net/hmac.h"

namespace millrace {
namespace {

constexpr std::string_view kUnboundHeader = "n,,";

const EVP_MD* hash_of(Mechanism mechanism) {
  return mechanism == Mechanism::kScramSha512 ? EVP_sha512() : EVP_sha256();
}

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// `fill` is one of OpenSSL's calls, which yield something true on success.
std::string digest_by(Mechanism mechanism, const auto& fill) {
  std::string digest(digest_bytes(mechanism), '\0');
  const bool filled = fill(reinterpret_cast<unsigned char*>(digest.data()));
  MR_ASSERT(filled);
  return digest;
}

std::string keyed_hash(Mechanism mechanism, std::string_view key, std::string_view text) {
  return digest_by(mechanism, [&](unsigned char* into) {
    return HMAC(hash_of(mechanism), key.data(), static_cast<int>(key.size()), octets(text),
                text.size(), into, nullptr);
  });
}

std::string plain_hash(Mechanism mechanism, std::string_view text) {
  return digest_by(mechanism, [&](unsigned char* into) {
    return EVP_Digest(text.data(), text.size(), into, nullptr, hash_of(mechanism), nullptr);
  });
}

std::string exclusive_or(std::string left, std::string_view right) {
  for (size_t index = 0; index < left.size(); ++index) {
    left[index] = static_cast<char>(left[index] ^ right[index]);
  }
  return left;
}

std::string to_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), octets(bytes),
                              static_cast<int>(bytes.size())));
  return text;
}

/// Empty unless `text` is just what to_base64() makes.
std::string from_base64(std::string_view text) {
  std::string bytes(text.size() + 3, '\0');
  const int padded = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), octets(text),
                                     static_cast<int>(text.size()));
  bytes.resize(std::max(padded - text.ends_with('=') - text.ends_with("=="), 0));
  return to_base64(bytes) == text ? bytes : std::string();
}

/// Takes all up to the next comma off `message`, with the comma.
std::string_view take_field(std::string_view& message) {
  const std::string_view field = message.substr(0, message.find(','));
  message.remove_prefix(std::min(field.size() + 1, message.size()));
  return field;
}

/// The same, for the value of a field that starts with `label`. Empty if it does not.
std::string_view take_field(std::string_view& message, std::string_view label) {
  const std::string_view field = take_field(message);
  return field.starts_with(label) ? field.substr(label.size()) : std::string_view();
}

std::string written_name(std::string_view name) {
  std::string written;
  for (const char character : name) {
    written += character == ',' ? "=2C" : character == '=' ? "=3D" : std::string(1, character);
  }
  return written;
}

/// Empty unless `written` is just what written_name() makes.
std::string name_from(std::string_view written) {
  std::string name;
  for (size_t at = 0; at < written.size(); at += written[at] == '=' ? 3 : 1) {
    name += written.substr(at).starts_with("=2C") ? ',' : written[at];
  }
  return written_name(name) == written ? name : std::string();
}

Error unreadable_scram(std::string_view what) {
  return make_error(ErrorCode::kCorrupt, "{} is not as SCRAM has it", what);
}

}  // namespace

size_t digest_bytes(Mechanism mechanism) {
  return EVP_MD_get_size(hash_of(mechanism));
}

std::string salted_password(Mechanism mechanism, std::string_view password, std::string_view salt,
                            int32_t iterations) {
  return digest_by(mechanism, [&](unsigned char* into) {
    return PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), octets(salt),
                             static_cast<int>(salt.size()), iterations, hash_of(mechanism),
                             static_cast<int>(digest_bytes(mechanism)), into);
  });
}

ScramSecret secret_from(Mechanism mechanism, std::string_view salted, std::string salt,
                        int32_t iterations) {
  return {.mechanism = mechanism,
          .iterations = iterations,
          .salt = std::move(salt),
          .stored_key = plain_hash(mechanism, keyed_hash(mechanism, salted, "Client Key")),
          .server_key = keyed_hash(mechanism, salted, "Server Key")};
}

Result<std::string> ScramServer::read_first(std::string_view message) {
  std::string_view rest = message;
  const std::string_view binding = take_field(rest);
  const std::string_view identity = take_field(rest);
  header_ = message.substr(0, message.size() - rest.size());
  transcript_ = rest;
  const std::string_view written = take_field(rest, "n=");
  client_nonce_ = take_field(rest, "r=");
  std::string name = name_from(written);
  if ((binding != "n" && binding != "y") || name.empty() || client_nonce_.empty()) {
    return unreadable_scram("the first message");
  }
  if (!identity.empty() && identity != fmt::format("a={}", written)) {
    return Error{ErrorCode::kUnsupported,
                 "one user cannot act as another; give no authorization id"};
  }
  if (rest.find("tokenauth=true") != std::string_view::npos) {
    return Error{ErrorCode::kUnsupported, "delegation tokens are not supported; log in as a user"};
  }
  return name;
}

std::string ScramServer::challenge(ScramSecret secret, std::string_view random_bytes) {
  secret_ = std::move(secret);
  nonce_ = client_nonce_ + to_base64(random_bytes);
  std::string message =
      fmt::format("r={},s={},i={}", nonce_, to_base64(secret_.salt), secret_.iterations);
  transcript_ += ',' + message;
  return message;
}

Result<std::string> ScramServer::verify(std::string_view message) const {
  const Mechanism mechanism = secret_.mechanism;
  const std::string_view covered = message.substr(0, message.rfind(",p="));
  std::string_view rest = covered;
  const std::string_view header = take_field(rest, "c=");
  const std::string_view nonce = take_field(rest, "r=");
  const std::string proof =
      from_base64(message.substr(std::min(covered.size() + 3, message.size())));
  // Before 2.6.1, librdkafka puts its own nonce in front once more.
  if (header != to_base64(header_) || (nonce != nonce_ && nonce != client_nonce_ + nonce_) ||
      proof.size() != digest_bytes(mechanism)) {
    return unreadable_scram("the second message");
  }
  const std::string transcript = fmt::format("{},{}", transcript_, covered);
  const std::string client_key =
      exclusive_or(proof, keyed_hash(mechanism, secret_.stored_key, transcript));
  if (!same_secret(plain_hash(mechanism, client_key), secret_.stored_key)) {
    return Error{ErrorCode::kPermissionDenied, "the proof is wrong"};
  }
  return "v=" + to_base64(keyed_hash(mechanism, secret_.server_key, transcript));
}

ScramClient::ScramClient(Mechanism mechanism, std::string_view user, std::string_view random_bytes)
    : mechanism_(mechanism),
      nonce_(to_base64(random_bytes)),
      transcript_(fmt::format("n={},r={}", written_name(user), nonce_)) {}

std::string ScramClient::first() const {
  return std::string(kUnboundHeader) + transcript_;
}

Result<std::string> ScramClient::answer(std::string_view challenge, std::string_view password) {
  std::string_view rest = challenge;
  const std::string_view nonce = take_field(rest, "r=");
  const std::string salt = from_base64(take_field(rest, "s="));
  const int64_t iterations = parse_integer(take_field(rest, "i=")).value_or(0);
  if (!nonce.starts_with(nonce_) || salt.empty() || iterations < kIterationsMin ||
      iterations > kIterationsMax) {
    return unreadable_scram("the broker's challenge");
  }
  const std::string covered = fmt::format("c={},r={}", to_base64(kUnboundHeader), nonce);
  const std::string transcript = fmt::format("{},{},{}", transcript_, challenge, covered);
  const std::string salted =
      salted_password(mechanism_, password, salt, static_cast<int32_t>(iterations));
  const ScramSecret secret =
      secret_from(mechanism_, salted, salt, static_cast<int32_t>(iterations));
  server_proof_ = "v=" + to_base64(keyed_hash(mechanism_, secret.server_key, transcript));
  const std::string proof = exclusive_or(keyed_hash(mechanism_, salted, "Client Key"),
                                         keyed_hash(mechanism_, secret.stored_key, transcript));
  return fmt::format("{},p={}", covered, to_base64(proof));
}

Result<void> ScramClient::verify(std::string_view message) const {
  if (!same_secret(take_field(message), server_proof_)) {
    return Error{ErrorCode::kPermissionDenied,
                 "the broker has not proved that it knows the password"};
  }
  return {};
}

}  // namespace millrace
