#include "engine/directory/identity.h"

#include "core/settings/properties.h"
#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

bool take_property(const Property& property, Identity& identity) {
  if (property.name == "cluster.id") {
    constexpr size_t kClusterIdBytesMax = 1000;
    identity.cluster = ClusterId{property.value};
    return !property.value.empty() && property.value.size() <= kClusterIdBytesMax;
  }
  if (property.name == "node.id" || property.name == "broker.id") {
    const int64_t id = parse_integer(property.value).value_or(-1);
    identity.node = NodeId{static_cast<int32_t>(id)};
    return id >= 0 && id <= INT32_MAX;
  }
  if (property.name == "directory.id") {
    identity.directory = Uuid::parse(property.value);
    return identity.directory.value_or(Uuid{}) != Uuid{};
  }
  return true;
}

}  // namespace

Result<Identity> Identity::parse(std::string text, std::string_view path) {
  const auto properties = parse_properties(text, path);
  if (!properties) {
    return Error{ErrorCode::kCorrupt, properties.error().message};
  }
  Identity identity{.text = std::move(text)};
  for (const Property& property : *properties) {
    if (!take_property(property, identity)) {
      return make_error(ErrorCode::kCorrupt, "{}: {} is not a valid id; restore the file",
                        property.origin, property.name);
    }
  }
  return identity;
}

std::string Identity::completed(const ClusterId& its_cluster, NodeId its_node,
                                Uuid its_directory) const {
  std::string added = text.empty() ? "version=1\n" : "";
  if (!cluster) {
    added += fmt::format("cluster.id={}\n", its_cluster.text());
  }
  if (!node) {
    added += fmt::format("node.id={}\n", its_node.value);
  }
  if (!directory) {
    added += fmt::format("directory.id={}\n", its_directory.text());
  }
  if (added.empty() || text.empty()) {
    return text + added;
  }
  // A backslash would carry the last line on into the first that is added.
  const bool is_continued = trim(text).ends_with('\\');
  return text + (is_continued ? "\n\n" : text.ends_with('\n') ? "" : "\n") + added;
}

}  // namespace millrace
