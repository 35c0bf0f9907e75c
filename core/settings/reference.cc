#include "core/settings/reference.h"

#include "core/settings/kafka_settings.h"
#include "core/settings/table.h"

namespace millrace {
namespace {

constexpr std::string_view kIntroduction = R"(# Settings

<!-- Made from core/settings/table.cc by `millrace settings > docs/settings.md`. -->

`millrace serve` reads settings from a Java `.properties` file in UTF-8 (`--config`, up to 1 MiB),
then from `--set KEY=VALUE`, then from its other flags. The later one wins. A setting that Kafka
also has keeps Kafka's name and meaning. Where a setting has several names and a file uses more
than one, the first in the table wins.

```sh
millrace serve --config server.properties --set log.segment.bytes=256MiB --shards 4
```

Write sizes like `65536`, `64k`, `64KiB` or `1.5 GB`: `k` and `KiB` are 1,024 bytes, and `KB` is
1,000. Write times like `250us`, `5ms`, `30s` or `7d`, or as a number in the unit that the name gives.

A listener can have its own value of each `ssl.*` and `sasl.*` setting, as
`listener.name.<listener>.<setting>`. [Security](security.md) has examples.
)";

constexpr std::string_view kKafkaFiles = R"(
## A file written for Kafka

Kafka's `server.properties` starts a node. Without `zookeeper.connect` it stands alone.

- Settings with no effect here are named in one warning.
- The controller's listeners are dropped, with their settings.
- A setting for TLS, SASL or access control that is not on this page stops the start.
- A name that Kafka does not know either stops the start, and the nearest one is suggested.
)";

std::string code(std::string_view text) {
  return text.empty() ? std::string() : fmt::format("`{}`", text);
}

std::string names_of(const SettingInfo& info) {
  std::string names = code(info.name);
  for (const SettingAlias& alias : info.aliases) {
    names += ", or " + code(alias.name);
  }
  return names;
}

}  // namespace

std::string settings_help() {
  std::string help;
  for (const SettingInfo& info : settings_table()) {
    help += fmt::format("  {}={}  ({})\n      {}\n", info.name, info.default_value,
                        info.range_text(), info.text);
  }
  return help;
}

std::string settings_page() {
  std::string node = "| Name | Default | Values | Meaning |\n|---|---|---|---|\n";
  std::string topic =
      "| For a topic | For the node | Default | Values | Meaning |\n|---|---|---|---|---|\n";
  for (const SettingInfo& info : settings_table()) {
    const std::string row = fmt::format("| {} | {} | {} | {} |\n", names_of(info),
                                        code(info.default_value), info.range_text(), info.text);
    if (info.topic_name.empty()) {
      node += row;
    } else {
      topic += fmt::format("| {} {}", code(info.topic_name), row);
    }
  }
  std::string fixed;
  for (const FixedSetting& setting : fixed_topic_settings()) {
    fixed += fmt::format("- `{}={}`\n", setting.name, setting.value);
  }
  return fmt::format(
      "{}\n## The node\n\n{}\n## Topics\n\n"
      "The node's value holds for each topic that was made without its own. "
      "A topic's own value may\nbe up to 256 bytes long.\n\n{}\n"
      "Any other topic setting is refused, except these, which say what happens anyway:\n\n{}{}",
      kIntroduction, node, topic, fixed, kKafkaFiles);
}

}  // namespace millrace
