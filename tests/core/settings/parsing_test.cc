#include <gtest/gtest.h>

#include <fstream>

#include "core/settings/addresses.h"
#include "core/settings/properties.h"
#include "core/settings/units.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_directory.h"

namespace millrace {
namespace {

using enum ErrorCode;
using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;

TEST(Units, SizesCountIn1024sUnlessTheUnitIsDecimal) {
  const std::pair<const char*, uint64_t> cases[] = {
      {"65536", 65536},          {"64k", 65536},
      {" 64 KiB ", 65536},       {"64KB", 64'000},
      {"4.35 MB", 4'350'000},    {"0.5m", 524'288},
      {"1.5 GB", 1'500'000'000}, {"0", 0},
      {"2TiB", 2048 * kGiB},     {"9223372036854775807", INT64_MAX}};
  for (const auto& [text, bytes] : cases) {
    EXPECT_THAT(parse_size(text), IsOkAnd(bytes)) << text;
    EXPECT_THAT(parse_size(exact_size_text(bytes)), IsOkAnd(bytes)) << text;
  }
  for (const char* text : {"", "k", "-1", "1.024", "1,024", "1.2.3k", "1e6", "5 s", "9999999t"}) {
    EXPECT_THAT(parse_size(text), FailsWith(kInvalidArgument, "like 65536")) << text;
  }
}

TEST(Units, TimesNeedAUnit) {
  const std::pair<const char*, Duration> cases[] = {{"250us", 250us}, {"5 ms", 5ms}, {"0", 0s},
                                                    {"1.5s", 1500ms}, {"2m", 2min},  {"7d", 168h}};
  for (const auto& [text, time] : cases) {
    EXPECT_THAT(parse_duration(text), IsOkAnd(time)) << text;
  }
  for (const char* text : {"", "5", "-5s", "5k", "1h30m", "999999d"}) {
    EXPECT_THAT(parse_duration(text), FailsWith(kInvalidArgument, "like 250us")) << text;
  }
}

TEST(Units, CpuListsKeepTheirOrder) {
  EXPECT_THAT(parse_cpu_list("8, 0-2"), IsOkAnd(ElementsAre(8, 0, 1, 2)));
  EXPECT_THAT(parse_cpu_list(""), IsOkAnd(ElementsAre()));
  EXPECT_THAT(parse_cpu_list("0-2,1"), FailsWith(kInvalidArgument, "twice"));
  for (const char* text : {"a", "-1", "1-", "3-1", "0--1", "0 1", "1024", "0-99999999999"}) {
    EXPECT_THAT(parse_cpu_list(text), FailsWith(kInvalidArgument, "like 0-3,8")) << text;
  }
}

TEST(Addresses, AHostMayBeANameAnAddressOrAbsent) {
  EXPECT_THAT(parse_host_port("broker-1.lan:9092"), IsOkAnd(HostPort{"broker-1.lan", 9092}));
  EXPECT_THAT(parse_host_port("[::1]:65535"), IsOkAnd(HostPort{"::1", 65535}));
  EXPECT_THAT(parse_broker_address("PLAINTEXT://:0"), IsOkAnd(HostPort{"", 0}));
  EXPECT_THAT(parse_broker_address("SSL://host:1"), FailsWith(kInvalidArgument, "TLS"));
  for (const char* text : {"", "9092", "host", "host:", "host:65536", "host:-1", "::1:9092",
                           "a b:1", "http://host:1"}) {
    EXPECT_THAT(parse_host_port(text), FailsWith(kInvalidArgument)) << text;
  }
}

std::vector<std::string> entries(std::string_view text) {
  const Result<std::vector<Property>> properties = parse_properties(text, "f");
  std::vector<std::string> found;
  for (const Property& property : properties.value()) {
    found.push_back(property.name + "|" + property.value);
  }
  return found;
}

TEST(Properties, EveryWayToSaveAFileReadsTheSame) {
  for (const char* text : {"a=1\nb=x y\n", "a=1\r\nb=x y\r\n", "a=1\rb=x y", "a: 1\nb x y\n",
                           "\ufeffa=1\nb=x y", "\n  a \t= 1 \t\n\n\tb=x y  \n\n",
                           "# note \\\na=1\n  ! note\nb=x \\\r\n    y\n", "a=1\nb=x y\\"}) {
    EXPECT_THAT(entries(text), ElementsAre("a|1", "b|x y")) << text;
  }
}

TEST(Properties, EscapesAreJavas) {
  EXPECT_THAT(entries("a\\:b\\ c=d=e:f # g"), ElementsAre("a:b c|d=e:f # g"));
  EXPECT_THAT(entries("a=\\t\\q\\\\\nb"), ElementsAre("a|\tq\\", "b|"));
  EXPECT_THAT(entries("a=\\u0041\\u00e9\\u20AC\\ud83d\\ude00 é"), ElementsAre("a|Aé€😀 é"));
  EXPECT_THAT(entries("a=1,\\\n#2"), ElementsAre("a|1,#2"));
}

TEST(Properties, ABadEscapeNamesItsLine) {
  for (const char* value : {"C:\\users", "\\u12", "\\ud83d", "\\ude00\\ud83d"}) {
    EXPECT_THAT(parse_properties("a=1\\\r\n2\r\n\r\nb="s + value, "f"),
                FailsWith(kInvalidSetting, "f:4: "))
        << value;
  }
}

TEST(Properties, AFileThatIsNotSettingsIsExplained) {
  const ScratchDirectory directory;
  const std::string path = directory.path("server.properties");
  EXPECT_THAT(read_properties(path), FailsWith(kNotFound, path));
  EXPECT_THAT(read_properties(directory.path()), FailsWith(kIo, "directory"));
  std::ofstream(path) << "\xff\xfex\0=\0y\0"s;
  EXPECT_THAT(read_properties(path), FailsWith(kInvalidSetting, "UTF-16"));
  std::ofstream(path) << std::string(kPropertiesBytesMax + 1, '#');
  EXPECT_THAT(read_properties(path), FailsWith(kInvalidSetting, "1 MiB"));
}

}  // namespace
}  // namespace millrace
