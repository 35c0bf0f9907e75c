#include "core/settings/settings.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "core/settings/kafka_settings.h"
#include "core/settings/listeners.h"
#include "core/settings/loader.h"
#include "core/settings/reference.h"
#include "core/settings/security.h"
#include "core/settings/table.h"
#include "tests/support/matchers.h"

namespace millrace {
namespace {

using enum Setting;
using testing::ElementsAre;

auto refused(const char* text) {
  return FailsWith(ErrorCode::kInvalidSetting, text);
}

Result<LoadedSettings> load(std::string_view file, const std::vector<Property>& overrides = {}) {
  return load_settings(parse_properties(file, "server.properties").value(), overrides);
}

Settings settings_of(std::string_view file, const std::vector<Property>& overrides = {}) {
  return load(file, overrides).value().settings;
}

TEST(Settings, DefaultsAreKafkasWhereItHasOne) {
  const Settings settings;
  EXPECT_EQ(settings.number(kMessageMaxBytes), 1'048'588);
  EXPECT_EQ(settings.number(kSegmentBytes), 1'073'741'824);
  EXPECT_EQ(settings.number(kSegmentMs), 604'800'000);
  EXPECT_EQ(settings.number(kRequestMaxBytes), 104'857'600);
  EXPECT_EQ(settings.number(kFetchMaxBytes), 57'671'680);
  EXPECT_EQ(settings.number(kTimestampBeforeMaxMs), INT64_MAX);
  EXPECT_EQ(settings.number(kTimestampAfterMaxMs), 3'600'000);
  EXPECT_EQ(settings.number(kRetentionMs), 604'800'000);
  EXPECT_EQ(settings.number(kRetentionCheckIntervalMs), 300'000);
  EXPECT_EQ(settings.number(kDeleteRetentionMs), 86'400'000);
  EXPECT_EQ(settings.ratio(kMinCleanableDirtyRatio), 0.5);
  EXPECT_TRUE(settings.flag(kAutoCreateTopics));
  EXPECT_EQ(settings.text(kDurability), "fsync");
}

TEST(Settings, EveryNumberTakesItsWholeRangeAndNoMore) {
  for (const SettingInfo& info : settings_table()) {
    if (!info.is_number()) {
      continue;
    }
    Settings settings;
    EXPECT_THAT(settings.set(info.name, std::to_string(info.min)), IsOk());
    EXPECT_THAT(settings.set(info.name, std::to_string(info.max)), IsOk());
    EXPECT_THAT(settings.set(info.name, std::to_string(info.min - 1)), refused("out of range"));
    if (info.type != SettingType::kRate) {
      EXPECT_THAT(settings.set(info.name, std::to_string(static_cast<uint64_t>(info.max) + 1)),
                  FailsWith(ErrorCode::kInvalidSetting, info.name));
    }
    EXPECT_EQ(settings.number(info.setting), info.max) << "a refusal changes nothing";
  }
}

TEST(Settings, ValuesTakeUnitsAndAnyCase) {
  const Settings settings = settings_of(
      "memory=1.5 GB\npoll.spin.us=1ms\nlog.roll.hours=2\ndelete.topic.enable=FALSE\n"
      "io.mode=Buffered\nlisteners=[::1]:5");
  EXPECT_EQ(settings.number(kMemory), 1'500'000'000);
  EXPECT_EQ(settings.number(kPollSpinUs), 1000);
  EXPECT_EQ(settings.number(kSegmentMs), 7'200'000);
  EXPECT_FALSE(settings.flag(kDeleteTopicEnable));
  EXPECT_EQ(settings.text(kIoMode), "buffered");
  EXPECT_EQ(settings.text(kListeners), "PLAINTEXT://[::1]:5");
}

TEST(Settings, MoreThanOneReplicaNeedsACluster) {
  Settings settings;
  ASSERT_THAT(settings.set("default.replication.factor", "3"), IsOk());
  EXPECT_THAT(settings.check(), FailsWith(ErrorCode::kInvalidSetting, "zookeeper.connect"));
  ASSERT_THAT(settings.set("zookeeper.connect", "a:1, b:2/one/two/"), IsOk());
  EXPECT_THAT(settings.check(), IsOk());
  for (const char* const wrong : {"a", "/root", "a:0", ":1", "a:1//b", "a:1/../b", "a:1/b c"}) {
    EXPECT_THAT(settings.set("zookeeper.connect", wrong), FailsWith(ErrorCode::kInvalidSetting));
  }
}

TEST(Settings, PollingForCompletionsNeedsDirectIo) {
  Settings settings = settings_of("io.mode=buffered\nio.poll=sqpoll");
  ASSERT_THAT(settings.set("io.poll", "iopoll"), IsOk());
  EXPECT_THAT(settings.check(), FailsWith(ErrorCode::kInvalidSetting, "set io.mode=direct"));
}

TEST(Settings, ASecretIsNeverShown) {
  Settings settings;
  EXPECT_THAT(settings.set("cluster.secret", "tiny").error().message,
              testing::Not(testing::HasSubstr("tiny")));
  ASSERT_THAT(settings.set("cluster.secret", "sixteen or more letters"), IsOk());
  EXPECT_EQ(settings.shown(Setting::kClusterSecret), "");
}

TEST(Settings, ARefusalNamesTheFix) {
  Settings settings;
  EXPECT_THAT(settings.set("durability", "always"), refused("fsync or write"));
  EXPECT_THAT(settings.set("journal.bytes", "1k"), refused("1 MiB to 64 GiB"));
  EXPECT_THAT(settings.set("default.replication.factor", "17"), refused("1 to 16"));
  EXPECT_THAT(settings.set("log.roll.ms", "1500us"), refused("round it"));
  EXPECT_THAT(settings.set("log.roll.hours", "9223372036854775807"), refused("too large"));
  EXPECT_THAT(settings.set("log.dirs", ""), refused("give 1 to 32"));
  EXPECT_THAT(settings.set("log.dirs", "~/data"), refused("whole path"));
  EXPECT_THAT(settings.set("log.dirs", "\"/data\""), refused("unquoted"));
  EXPECT_THAT(settings.set("cpus", "all"), refused("0-3,8"));
  EXPECT_THAT(settings.set("metrics.listener", "9100"), refused("HOST:PORT"));
  EXPECT_THAT(settings.set("num.partition", "2"), refused("did you mean num.partitions?"));
  EXPECT_THAT(settings.set("segment.bytes", "1m"), refused("set log.segment.bytes"));
  EXPECT_THAT(settings.set("", "1"), refused("not a setting"));
  for (const char* address : {"0.0.0.0:9092", "[::]:9092", "PLAINTEXT://:9092", "host:0"}) {
    EXPECT_THAT(settings.set("advertised.listeners", address), refused("can reach")) << address;
  }
}

TEST(Settings, SeveralDirectoriesKeepTheirOrderAndSpelling) {
  EXPECT_THAT(settings_of("log.dirs= /b/ , ./a,,/a ").directories(),
              ElementsAre("/b/", "./a", "/a"));
  for (const char* twice : {"/a,/b,/a", "/a,/a//", "a,./a/", "/a/b,/a/./b", ".,./"}) {
    EXPECT_THAT(Settings().set("log.dirs", twice), refused("name it once")) << twice;
  }
  EXPECT_THAT(Settings().set("log.dirs", "/a,~/b"), refused("whole path"));

  std::string most;
  for (size_t index = 0; index < kLogDirsMax; ++index) {
    most += fmt::format("/{},", index);
  }
  EXPECT_THAT(Settings().set("log.dirs", most), IsOk());
  EXPECT_THAT(Settings().set("log.dirs", most + "/more"), refused("give 1 to 32"));
}

TEST(Settings, ARateMayBeWrittenAsJavaWritesADouble) {
  const auto rate = [](const std::string& text) {
    return settings_of("log.cleaner.io.max.bytes.per.second=" + text)
        .number(kCleanerIoMaxBytesPerSecond);
  };
  EXPECT_EQ(rate("1.7976931348623157E308"), INT64_MAX);
  EXPECT_EQ(rate("1.5E7"), 15'000'000);
  EXPECT_EQ(rate("0.1"), 1) << "0 would mean the default";
  EXPECT_EQ(rate("2 MiB"), 2'097'152);
}

TEST(Settings, ACopyIsIndependent) {
  const Settings original;
  Settings copy = original;
  ASSERT_THAT(copy.set("log.dir", "/elsewhere"), IsOk());
  EXPECT_EQ(copy.text(kLogDirs), "/elsewhere");
  EXPECT_EQ(original.text(kLogDirs), "./millrace-data");
}

TEST(TopicSettings, OverridesLieOverTheNodes) {
  const Settings node = settings_of("log.segment.bytes=1m\nmessage.max.bytes=500");
  const Settings topic = node.for_topic({{"segment.bytes", "2k"}, {"durability", "write"}}).value();
  EXPECT_EQ(topic.number(kSegmentBytes), 2048);
  EXPECT_EQ(node.number(kSegmentBytes), 1'048'576);
  EXPECT_THAT(topic.topic_values(),
              testing::IsSupersetOf(std::vector<SettingValue>{{"segment.bytes", "2048"},
                                                              {"max.message.bytes", "500"},
                                                              {"durability", "write"},
                                                              {"segment.jitter.ms", "0"}}));
}

TEST(TopicSettings, WhatIsDescribedCanBeSetAndWhatWouldBeIgnoredCannot) {
  const Settings node;
  for (const auto& [name, value] : node.topic_values()) {
    EXPECT_THAT(node.for_topic({{name, value}}), IsOk()) << name;
  }
  EXPECT_THAT(node.for_topic({{"segment.index.bytes", "1000"}}), refused("or use 10485760"));
  EXPECT_THAT(node.for_topic({{"flush.ms", "1"}}), refused("not supported"));
  EXPECT_THAT(node.for_topic({{"segment.byte", "1m"}}), refused("mean segment.bytes?"));
  EXPECT_THAT(node.for_topic({{"log.roll.ms", "1"}}), refused("mean segment.ms?"));
  EXPECT_THAT(node.for_topic({{"shards", "1"}}), refused("not a topic setting"));
  EXPECT_THAT(node.for_topic({{"segment.bytes", "1"}}), refused("segment.bytes: 1 is out"));
}

TEST(TopicSettings, ACleanupPolicyIsAListInAnyOrderCaseAndSpacing) {
  const auto policy = [](const char* text) {
    const Settings topic = Settings().for_topic({{"cleanup.policy", text}}).value();
    return std::pair(topic.deletes(), topic.compacts());
  };
  EXPECT_EQ(policy("delete"), std::pair(true, false));
  EXPECT_EQ(policy("compact,compact"), std::pair(false, true));
  EXPECT_EQ(policy(" Delete , COMPACT,"), std::pair(true, true));
  EXPECT_EQ(policy(" "), std::pair(false, false));
  EXPECT_THAT(Settings().for_topic({{"cleanup.policy", "compact,drop"}}),
              refused("\"drop\" is not"));
}

TEST(TopicSettings, ValuesAreShownAsKafkaSpellsThem) {
  const TopicOverrides overrides{{"cleanup.policy", "delete, compact"},
                                 {"compression.type", "ZSTD"},
                                 {"message.timestamp.type", "logappendtime"},
                                 {"min.cleanable.dirty.ratio", "1.0E-2"}};
  EXPECT_THAT(
      Settings().for_topic(overrides).value().topic_values(),
      testing::IsSupersetOf(std::vector<SettingValue>{{"cleanup.policy", "compact,delete"},
                                                      {"compression.type", "zstd"},
                                                      {"message.timestamp.type", "LogAppendTime"},
                                                      {"min.cleanable.dirty.ratio", "0.01"}}));
}

TEST(TopicSettings, ARatioLiesFromZeroToOne) {
  for (const char* ratio : {"0", "1"}) {
    EXPECT_THAT(Settings().for_topic({{"min.cleanable.dirty.ratio", ratio}}), IsOk()) << ratio;
  }
  for (const char* ratio : {"", "-0.1", "1.01", "0,5", "50%", "nan", "inf"}) {
    EXPECT_THAT(Settings().for_topic({{"min.cleanable.dirty.ratio", ratio}}),
                refused("from 0 to 1"))
        << ratio;
  }
}

TEST(TopicSettings, TheLongestCompactionLagIsNotBelowTheShortest) {
  const std::string shortest = "log.cleaner.min.compaction.lag.ms=10\n";
  const Settings node = settings_of(shortest);
  EXPECT_THAT(node.for_topic({{"max.compaction.lag.ms", "10"}}), IsOk());
  EXPECT_THAT(node.for_topic({{"max.compaction.lag.ms", "9"}}), refused("(9) is below"));
  EXPECT_THAT(node.for_topic({{"max.compaction.lag.ms", "9"}, {"min.compaction.lag.ms", "9"}}),
              IsOk());
  EXPECT_THAT(load(shortest + "log.cleaner.max.compaction.lag.ms=9"), refused("(9) is below"));
}

TEST(TopicSettings, AValueHasALimitedLength) {
  const std::string longest = std::string(252, '0') + "2048";
  EXPECT_THAT(Settings().for_topic({{"segment.bytes", longest}}), IsOk());
  EXPECT_THAT(Settings().for_topic({{"segment.bytes", "0" + longest}}), refused("at most 256"));
}

TEST(Loading, AFetchLimitThatCouldOverflowAReplyIsRefused) {
  EXPECT_THAT(load("fetch.max.bytes=2147483647"), refused("to 1 GiB"));
}

TEST(Loading, AFileForKafkaStartsANode) {
  const Result<LoadedSettings> loaded = load(R"(
      process.roles=broker,controller
      node.id=7
      controller.quorum.bootstrap.servers=localhost:9093
      listeners=PLAINTEXT://:9092,QUORUM://:9093
      advertised.listeners=PLAINTEXT://localhost:9092,QUORUM://localhost:9093
      controller.listener.names=QUORUM
      listener.security.protocol.map=QUORUM:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL
      num.io.threads=8
      authorizer.class.name=
      log.retention.hours=168)");
  ASSERT_THAT(loaded, IsOk());
  EXPECT_EQ(loaded->settings.number(kNodeId), 7);
  EXPECT_EQ(loaded->settings.text(kListeners), "PLAINTEXT://:9092");
  EXPECT_EQ(loaded->settings.text(kAdvertisedListeners), "PLAINTEXT://localhost:9092");
  EXPECT_THAT(loaded->ignored, ElementsAre("authorizer.class.name", "controller.listener.names",
                                           "controller.quorum.bootstrap.servers", "num.io.threads",
                                           "process.roles"));
}

TEST(Loading, AListenerIsJudgedByItsProtocolAndNotItsName) {
  const std::string map = "listener.security.protocol.map=Inside:sasl_plaintext,PLAINTEXT:SSL\n";
  const auto plans =
      plan_listeners(settings_of(map + "listeners=inside://[::1]:1,SASL_PLAINTEXT://"
                                       ":2\nadvertised.listeners=SASL_PLAINTEXT://far:3"))
          .value();
  ASSERT_EQ(plans.size(), 2);
  EXPECT_EQ(plans[0].name, "INSIDE");
  EXPECT_EQ(plans[0].protocol, SecurityProtocol::kSaslPlaintext);
  EXPECT_EQ(plans[0].advertised, (HostPort{"::1", 1}));
  EXPECT_EQ(plans[1].advertised, (HostPort{"far", 3}));
  EXPECT_THAT(load(map + "listeners=PLAINTEXT://host:1"), refused("set ssl.keystore.location"));
}

TEST(Loading, TwoListenersOnOnePortAreNamed) {
  for (const std::string other : {"10.0.0.1", "0.0.0.0", ""}) {
    EXPECT_THAT(load("listeners=PLAINTEXT://10.0.0.1:7,SASL_PLAINTEXT://" + other + ":7"),
                refused("PLAINTEXT and SASL_PLAINTEXT both have port 7"));
  }
  EXPECT_THAT(load("zookeeper.connect=a:1\nlisteners=a:7\npeer.listener=a:7"),
              refused("PLAINTEXT and PEER both have port 7"));
  EXPECT_THAT(load("listeners=PLAINTEXT://a:7,SASL_PLAINTEXT://b:7"), IsOk());
  EXPECT_THAT(load("listeners=PLAINTEXT://0.0.0.0:7,SASL_PLAINTEXT://[::1]:7"), IsOk());
  EXPECT_THAT(load("listeners=PLAINTEXT://a:0,SASL_PLAINTEXT://a:0"), IsOk());
}

TEST(Loading, ABareAddressKeepsTheProtocolOfTheFilesListener) {
  const Settings moved = settings_of("listeners=SASL_PLAINTEXT://:1,CONTROLLER://:2",
                                     {{"listeners", "a:3"}, {"advertised.listeners", "b:4"}});
  EXPECT_EQ(moved.text(kListeners), "SASL_PLAINTEXT://a:3");
  EXPECT_EQ(moved.text(kAdvertisedListeners), "SASL_PLAINTEXT://b:4");
  EXPECT_THAT(load("listeners=SASL_PLAINTEXT://:1,SASL_SSL://:2", {{"listeners", "a:3"}}),
              refused("say which is meant"));
}

TEST(Loading, AListenersOwnSettingsLieOverTheNodes) {
  const Settings node = settings_of(R"(
      listeners=SASL_SSL://:1,SSL://:2
      ssl.keystore.location=/all
      listener.name.sasl_ssl.ssl.keystore.location=/own
      listener.name.controller.ssl.keystore.location=/dropped
      listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=a.b.ScramLoginModule required;
      listener.name.sasl_ssl.plain.sasl.jaas.config=a.b.PlainLoginModule required \
          username="x" password="y" \
          user_ann = "with \\"quotes\\"; and =" "user_b c"='single' user_d=bare ;)");
  EXPECT_EQ(node.for_listener("SSL").text(kSslKeystoreLocation), "/all");
  EXPECT_EQ(node.for_listener("SASL_SSL").text(kSslKeystoreLocation), "/own");
  EXPECT_THAT(
      parse_jaas(node.for_listener("SASL_SSL").text(kSaslJaasConfig)),
      IsOkAnd(Passwords{{"ann", R"(with "quotes"; and =)"}, {"b c", "single"}, {"d", "bare"}}));
}

TEST(Loading, AMistakeInASecretIsNamedAndTheSecretIsNot) {
  const std::string jaas = "sasl.jaas.config=PlainLoginModule required ";
  for (const auto& [line, cause] : std::vector<std::pair<std::string, const char*>>{
           {jaas + "user_a=\"hunter2\"", "semicolon"},
           {jaas + "user_a=\"hunter2;", "option 1"},
           {jaas + "user_a=\"x\" hunter2;", "option 2"},
           {jaas + "user_a=\"x\"; hunter2", "follows"},
           {jaas + "user_=\"hunter2\";", "lacks a user's name"},
           {"sasl.jaas.config=hunter2", "only PlainLoginModule"},
           {"zookeeper.credentials=hunter2", "USER:PASSWORD"},
           {"ssl.keystore.password=hunter2", "cannot be honoured"}}) {
    EXPECT_THAT(load(line), refused(cause));
    EXPECT_THAT(load(line).error().message, testing::Not(testing::HasSubstr("hunter2")));
  }
  EXPECT_TRUE(is_secret_setting("listener.name.a.plain.sasl.jaas.config"));
}

TEST(Loading, SecuritySettingsThatDoNotFitTogetherStopTheStart) {
  const std::string cluster = "zookeeper.connect=z:1\nssl.keystore.location=/k\n";
  for (const auto& [file, fix] : std::vector<std::pair<std::string, const char*>>{
           {"listeners=PLAINTEXT://:1,PLAINTEXT://:2", "name each"},
           {"listeners=CONTROLLER://:1", "give 1 to 16"},
           {"listeners=OUTSIDE://:1", "listener.security.protocol.map"},
           {"advertised.listeners=SSL://a:1", "same names"},
           {"listener.name.typo.ssl.client.auth=required", "correct its name"},
           {"listeners=SSL://:1\nssl.keystore.location=/k\nssl.client.auth=required", "truststore"},
           {"sasl.enabled.mechanisms=DIGEST-MD5", "use SCRAM-SHA-256"},
           {"ssl.keystore.type=JKS", "openssl pkcs12"},
           {"super.users=User:a,User:b", "User:alice;"},
           {"max.connections.per.ip.overrides=name:5", "in digits"},
           {cluster + "zookeeper.credentials=a:b", "chroot"},
           {cluster + "security.inter.broker.protocol=SSL", "truststore"},
           {cluster + "inter.broker.listener.name=SASL_PLAINTEXT", "cluster.secret"},
           {cluster + "security.inter.broker.protocol=SSL\nssl.truststore.location=/"
                      "t\nreplication.transport=dpdk",
            "not encrypted"}}) {
    EXPECT_THAT(load(file), refused(fix)) << file;
  }
}

TEST(Loading, WhatWouldBeDangerousToIgnoreStopsTheStart) {
  for (const char* line :
       {"ssl.keystore.key=k", "ssl.keystore.location=/k",
        "listener.name.plaintext.ssl.client.auth=required",
        "sasl.jaas.config=PlainLoginModule required;",
        "listeners=SASL_SSL://:1\nssl.keystore.location=/k\nssl.client.auth=required",
        "zookeeper.connect=z:1\nlistener.name.peer.ssl.keystore.location=/k",
        "sasl.kerberos.service.name=kafka", "authorizer.class.name=Acl",
        "ssl.enabled.protocols=TLSv1.1", "listener.name.a.gssapi.sasl.jaas.config=x",
        "zookeeper.set.acl=true", "connections.max.reauth.ms=1"}) {
    EXPECT_THAT(load(line), refused("cannot be honoured")) << line;
  }
  EXPECT_THAT(load("security.inter.broker.protocol=PLAINTEXT"), IsOk());
  EXPECT_THAT(load("\nlog.retention.hour=1"),
              refused("server.properties:2: \"log.retention.hour\" is not a setting; did you mean "
                      "log.retention.hours?"));
}

TEST(Loading, OverridesBeatTheFileAndMainNamesBeatAliases) {
  EXPECT_EQ(settings_of("shards=1\nshards=2").number(kShards), 2);
  EXPECT_EQ(settings_of("log.roll.ms=5\nlog.roll.hours=1").number(kSegmentMs), 5);
  EXPECT_EQ(settings_of("log.roll.hours=1\nlog.roll.ms=5").number(kSegmentMs), 5);
  EXPECT_EQ(settings_of("log.dirs=/a,/b", {{"log.dir", "/c"}}).text(kLogDirs), "/c");
}

TEST(Loading, RetentionInTheFinestUnitWins) {
  const auto retention = [](const char* file) { return settings_of(file).number(kRetentionMs); };
  EXPECT_EQ(retention("log.retention.minutes=2\nlog.retention.hours=1"), 120'000);
  EXPECT_EQ(retention("log.retention.hours=1\nlog.retention.minutes=2"), 120'000);
  EXPECT_EQ(retention("log.retention.ms=3\nlog.retention.minutes=2"), 3);
  EXPECT_EQ(retention("log.retention.hours=1"), 3'600'000);
  EXPECT_EQ(retention("log.retention.hours=-1"), -1);
}

TEST(SettingsTable, NoSettingIsAlsoListedAsIgnored) {
  for (const SettingInfo& info : settings_table()) {
    EXPECT_FALSE(is_idle_kafka_setting(info.name)) << info.name;
    EXPECT_FALSE(is_unsupported_topic_setting(info.topic_name)) << info.name;
    for (const SettingAlias& alias : info.aliases) {
      EXPECT_FALSE(is_idle_kafka_setting(alias.name)) << alias.name;
    }
    EXPECT_EQ(find_setting(info.name), &info);
  }
}

TEST(SettingsTable, TheReferencePageIsCurrent) {
  std::ostringstream page;
  page << std::ifstream(SETTINGS_PAGE).rdbuf();
  EXPECT_EQ(page.str(), settings_page()) << "run `scripts/run settings > docs/settings.md`";
}

}  // namespace
}  // namespace millrace
