package main

// The differences that are intended. docs/clients.md lists the same ones for users.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	anything = `.*`
	nothing  = `<nil>`

	aTopic     = `Topics\[[^]]*\]`
	aPartition = aTopic + `\.Partitions\[-?\d+\]`
	aBatch     = aPartition + `\.Batches\[\d+\]`
	aResource  = `Resources\[[^]]*\]'?`
	itsError   = `\.ErrorCode`

	listsSettings = `CreateTopics|DescribeConfigs`

	// Those that have only one value on Millrace.
	fixedSettings = `file\.delete\.delay\.ms|remote\.storage\.enable|segment\.index\.bytes|` +
		`segment\.jitter\.ms`

	kafkasSettings = `compression\.\w+\.level|errors\.deadletterqueue\..*|flush\..*|preallocate|` +
		`.*\.throttled\.replicas|local\.retention\..*|remote\.(copy|log)\..*`
	otherSynonyms = fixedSettings + `|min\.insync\.replicas|node\.id|retention\.ms|segment\.ms`
)

func aSetting(names string) string { return `.*\.Configs\[(` + names + `)\]` }

var allowed = slices.Concat(allowedInWriting, allowedInReading, allowedInAdministration)

var allowedInWriting = []allowance{
	{
		// Kafka takes these, unless it finds some other fault.
		name:     "stricter about batches",
		patterns: []pattern{{"Produce", aPartition + itsError, "0|32", "32|87"}},
		when:     hasFlaw("a wrong offset delta", "a stray byte after it", "the append time bit"),
		diverges: true,
	},
	{
		// Or a producer's second batch, arriving first, would lock out the retry of its first.
		name:     "first sequence is 0",
		patterns: []pattern{{"Produce", aPartition + itsError, "0", "45"}},
		when:     skipsFirstSequences,
		diverges: true,
	},
	{
		// The same refusal, just after the connection was told that the partition is unknown.
		name:     "first sequence behind a refusal",
		patterns: []pattern{{"Produce", aPartition + itsError, "0", "3"}},
		when: func(d difference) bool {
			return skipsFirstSequences(d) && d.unknowns.includes(d.place())
		},
		diverges: true,
	},
	{
		// Millrace gives it a segment of its own.
		name:     "batch above segment.bytes",
		patterns: []pattern{{"Produce", aPartition + itsError, "18", "0|45|47"}},
		diverges: true,
	},
	{
		// The message names the first bad record.
		name: "details of a refusal",
		patterns: []pattern{
			{"Produce", aPartition + `\.ErrorRecords\[\]'*`, anything, nothing},
			{"Produce", aPartition + `\.LogStartOffset`, `\d+`, "-1"},
		},
		when: func(d difference) bool { return d.beside["ErrorCode"] != int16(0) },
	},
	{
		// Kafka gives the batch's latest time, even where the topic keeps the producer's times.
		name:     "no time for a retry",
		patterns: []pattern{{"Produce", aPartition + `\.LogAppendTime`, anything, "-1"}},
		when: func(d difference) bool {
			return d.beside["BaseOffset"].(int64) < d.attempts[d.place()].end
		},
	},
}

var allowedInReading = []allowance{
	{
		// If it went and came back between two fetches, Kafka does not mention that it went.
		name: "topic remade in a session",
		patterns: []pattern{
			{"Fetch", aPartition + itsError, anything, "3"},
			{"Fetch", aTopic + "|" + aPartition, nothing, ".*ErrorCode:3 .*"},
			{"Fetch", "HasRecords", "true", "false"},
		},
		when: func(d difference) bool {
			return d.request.(*kmsg.FetchRequest).SessionEpoch > 0 &&
				(d.newTopics[d.topic()] || (d.path == "HasRecords" && len(d.newTopics) > 0))
		},
		diverges: true,
	},
	{
		// Kafka spends max_bytes also on parts of batches, and takes a session's partitions in
		// another order. What is left out comes with a later fetch. HasRecords must still agree.
		name: "sharing max_bytes",
		patterns: []pattern{
			{"Fetch", aTopic + "|" + aPartition + "|" + aBatch, nothing, anything},
			{"Fetch", aTopic + "|" + aPartition + "|" + aBatch, anything, nothing},
		},
		when: func(d difference) bool {
			asked := d.request.(*kmsg.FetchRequest)
			isShared := asked.SessionEpoch > 0 || len(asked.Topics) > 1 ||
				len(asked.Topics[0].Partitions) > 1
			return asked.MaxBytes < ampleBytes && (isShared || d.topic() == recompressedTopic) &&
				onlyGoesFurther(d)
		},
	},
	{
		// Asked for the latest time, Kafka may name a record that has been deleted.
		name: "deleted records have no time",
		patterns: []pattern{
			{"ListOffsets", aPartition + `\.(Offset|Timestamp|LeaderEpoch)`, anything, anything},
		},
		when: func(d difference) bool {
			offset := d.beside["Offset"].(int64)
			ours, start := d.besideOurs["Offset"].(int64), d.starts[d.place()]
			return asksForLatestTime(d) && offset >= 0 && offset < start &&
				(ours == -1 || ours >= start)
		},
	},
}

var allowedInAdministration = []allowance{
	{
		// Kafka answers first and creates it afterwards, so its clients have to ask again.
		name:     "auto-creation at once",
		patterns: []pattern{{"Metadata", aTopic + itsError, "3", "0"}},
		when:     func(d difference) bool { return createsTopics(d.request.(*kmsg.MetadataRequest)) },
	},
	{
		// Kafka refuses c_d beside c.d only because the names of its metrics would clash.
		name: "dots and underscores",
		patterns: []pattern{
			{"CreateTopics", `Topics\[` + lookalikeName + `\]` + itsError, "17", anything},
		},
	},
	{
		// Kafka makes up an id for a topic that it only validates.
		name:     "no id for a validated topic",
		patterns: []pattern{{"CreateTopics", aTopic + `\.TopicID`, anything, `\[0( 0)*\]`}},
		when:     func(d difference) bool { return d.request.(*kmsg.CreateTopicsRequest).ValidateOnly },
	},
	{
		// Each broker has settings for what it can do, and its own way to tell of them.
		name: "other settings",
		patterns: []pattern{
			{listsSettings, aSetting(kafkasSettings), anything, nothing},
			{listsSettings, aSetting(`durability`), nothing, anything},
			{listsSettings, aSetting(`file\.delete\.delay\.ms`) + `\.Value`, "60000", "0"},
			{listsSettings, aSetting(`max\.decompressed\.message\.bytes`) + `.*\.Value`,
				"2147483639", "268435456"},
			{listsSettings, aSetting(`min\.insync\.replicas`) + `\.Source`,
				"3|DYNAMIC_DEFAULT_BROKER_CONFIG", "5|DEFAULT_CONFIG"},
			{"CreateTopics", aSetting(anything) + `\.Value`, `.* .*`, `\S+`}, // Stray spaces.
			{"DescribeConfigs", aSetting(fixedSettings) + `\.ConfigType`, anything, "UNKNOWN"},
			{"DescribeConfigs", aSetting(otherSynonyms) + `\.ConfigSynonyms.*`, anything, anything},
		},
	},
	{
		// They are set when the broker starts.
		name: "broker settings are fixed",
		patterns: []pattern{
			{"DescribeConfigs", `Resources\[BROKER 1\].*\.ReadOnly`, "false", "true"},
			{"IncrementalAlterConfigs", `Resources\[BROKER 1?\]` + itsError, "0", "42"},
		},
		when: func(d difference) bool { // The other alterations only delete, which must succeed.
			asked, alters := d.request.(*kmsg.IncrementalAlterConfigsRequest)
			return !alters || asked.ValidateOnly
		},
	},
	{
		// The compressors differ, and Millrace frees deleted records sooner.
		name: "bytes on disk",
		patterns: []pattern{
			{"DescribeLogDirs", `Dirs\[\]\.` + aPartition + `\.Size`, anything, anything},
		},
		when: func(d difference) bool {
			return d.topic() == recompressedTopic || d.topic() == offsetsTopic ||
				d.starts[strings.TrimPrefix(d.place(), "Dirs[].")] > 0
		},
	},
	{
		// Kafka says UNKNOWN_SERVER_ERROR to records that it cannot read, to an unknown operation,
		// and to a newcomer that turns static between its two joins.
		name: "a code for every refusal",
		patterns: []pattern{
			{"Produce", aPartition + itsError, "-1", "76|87"},
			{"IncrementalAlterConfigs", aResource + itsError, "-1", "42"},
			{"JoinGroup", "ErrorCode", "-1", "25"},
		},
	},
	{
		name:     "a bad time and a missing key",
		patterns: []pattern{{"Produce", aPartition + itsError, "32", "87"}},
		when:     func(d difference) bool { return d.keyless[d.place()] },
	},
	{
		name:     "bad counts of both partitions and replicas",
		patterns: []pattern{{"CreateTopics", aTopic + itsError, "37", "38"}},
		when: func(d difference) bool {
			return slices.ContainsFunc(d.request.(*kmsg.CreateTopicsRequest).Topics,
				func(t kmsg.CreateTopicsRequestTopic) bool {
					return t.Topic == d.topic() && t.ReplicationFactor != 1 && t.ReplicationFactor != -1
				})
		},
	},
	{
		name: "a bad setting for a missing topic",
		patterns: []pattern{
			{"(Incremental)?AlterConfigs", `Resources\[TOPIC .*\]` + itsError, "40", "3|17"},
			{"IncrementalAlterConfigs", `Resources\[TOPIC \]` + itsError, "40", "42"},
		},
		when: func(d difference) bool {
			name := strings.TrimPrefix(strings.TrimSuffix(d.place(), "]"), "Resources[TOPIC ")
			return d.existing != nil && d.existing[name] == nil
		},
	},
	{
		// Kafka refuses such a partition. Both may answer a repeat once, or twice.
		name: "named twice",
		patterns: []pattern{
			{"ListOffsets", aPartition + itsError, "42", anything},
			{"ListOffsets", aPartition + `'`, nothing, anything},
			{"DeleteTopics", aTopic + `'`, ".*ErrorCode:42 .*", nothing},
			{"DeleteGroups", `Groups\[.*\]'`, nothing, anything},
			{"DescribeGroups", `Groups\[.*\]'`, anything, nothing},
		},
	},
}

func skipsFirstSequences(d difference) bool {
	sent := d.attempts[d.place()]
	return sent.end == 0 && sent.FirstSequence > 0
}

// onlyGoesFurther is for what only one reply has. It must hold no error, and a batch must come
// after all that the other reply has of its partition.
func onlyGoesFurther(d difference) bool {
	extra, other := d.kafka, d.besideOurs
	if extra == nil {
		extra, other = d.millrace, d.beside
	}
	sound := true
	extra.(answer).each("ErrorCode", func(code any) { sound = sound && code == int16(0) })
	if base, isBatch := baseOffset(d.field()); isBatch {
		for key := range other {
			if theirs, isBatch := baseOffset(key); isBatch && theirs > base {
				return false
			}
		}
	}
	return sound
}

func baseOffset(field string) (offset int64, isBatch bool) {
	_, err := fmt.Sscanf(field, "Batches[%d]", &offset)
	return offset, err == nil
}

func asksForLatestTime(d difference) bool {
	for _, t := range d.request.(*kmsg.ListOffsetsRequest).Topics {
		for _, p := range t.Partitions {
			if place(t.Topic, p.Partition) == d.place() && p.Timestamp == -3 {
				return true
			}
		}
	}
	return false
}
