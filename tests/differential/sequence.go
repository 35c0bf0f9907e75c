package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A move makes a random request of one type.
type move struct {
	key    kmsg.Key
	weight int
	make   func(*sequence) kmsg.Request
}

var moves = []move{
	{kmsg.Produce, 60, (*sequence).produce},
	{kmsg.Produce, 10, (*sequence).produceFlawed},
	{kmsg.Fetch, 45, (*sequence).fetch},
	{kmsg.ListOffsets, 15, (*sequence).listOffsets},
	{kmsg.DeleteRecords, 4, (*sequence).deleteRecords},
	{kmsg.OffsetForLeaderEpoch, 4, (*sequence).offsetForLeaderEpoch},
	{kmsg.InitProducerID, 2, (*sequence).initProducerID},

	{kmsg.Metadata, 5, (*sequence).metadata},
	{kmsg.CreateTopics, 8, (*sequence).createTopics},
	{kmsg.DeleteTopics, 2, (*sequence).deleteTopics},
	{kmsg.CreatePartitions, 3, (*sequence).createPartitions},
	{kmsg.DescribeConfigs, 5, (*sequence).describeConfigs},
	{kmsg.AlterConfigs, 3, (*sequence).alterConfigs},
	{kmsg.IncrementalAlterConfigs, 6, (*sequence).incrementalAlterConfigs},

	{kmsg.DescribeCluster, 1, (*sequence).describeCluster},
	{kmsg.DescribeLogDirs, 2, (*sequence).describeLogDirs},
	{kmsg.ElectLeaders, 2, (*sequence).electLeaders},
	{kmsg.AlterPartitionAssignments, 2, (*sequence).alterReassignments},
	{kmsg.ListPartitionReassignments, 1, (*sequence).listReassignments},

	{kmsg.FindCoordinator, 2, (*sequence).findCoordinator},
	{kmsg.JoinGroup, 10, (*sequence).joinGroup},
	{kmsg.SyncGroup, 8, (*sequence).syncGroup},
	{kmsg.Heartbeat, 4, (*sequence).heartbeat},
	{kmsg.LeaveGroup, 4, (*sequence).leaveGroup},
	{kmsg.DescribeGroups, 4, (*sequence).describeGroups},
	{kmsg.ListGroups, 3, (*sequence).listGroups},
	{kmsg.DeleteGroups, 2, (*sequence).deleteGroups},
	{kmsg.OffsetCommit, 12, (*sequence).offsetCommit},
	{kmsg.OffsetFetch, 8, (*sequence).offsetFetch},
	{kmsg.OffsetDelete, 4, (*sequence).offsetDelete},
}

// A sequence makes up requests from a seed. It follows Kafka's answers only to aim the next
// requests well, and predicts nothing.
type sequence struct {
	*rand.Rand
	brokers *pair
	version int16 // Of the request that is being made.
	step    step
	topics  map[string]*topic
	groups  map[string]*group
	session fetchSession
	history
}

func newSequence(brokers *pair, seed uint64) *sequence {
	return &sequence{
		Rand:    rand.New(rand.NewPCG(seed, 0)),
		brokers: brokers,
		topics:  map[string]*topic{},
		groups:  map[string]*group{},
		history: history{map[string]int64{}, map[string]bool{}, &brokers.unknowns},
	}
}

// run stops at the first step that differs, since the brokers' states may differ from there on.
func (s *sequence) run(steps int) error {
	s.brokers.kafka.removeGroups(allGroupNames)
	s.brokers.millrace.removeGroups(allGroupNames)
	s.removeTopics(allTopicNames)
	for number := 1; number <= steps; number++ {
		s.makeStep()
		response, diverged, err := s.brokers.compare(s.step)
		if err != nil {
			return fmt.Errorf("step %d:\n%w", number, err)
		}
		s.follow(response)
		if diverged != nil {
			s.removeTopics(diverged)
			s.session = fetchSession{}
		}
	}
	return nil
}

func (s *sequence) makeStep() {
	var lots []move
	for _, m := range moves {
		if len(s.topics) > 0 || m.key == kmsg.CreateTopics {
			lots = append(lots, slices.Repeat([]move{m}, m.weight)...)
		}
	}
	m := pick(s, lots...)
	lowest, highest := s.brokers.versions(m.key)
	s.version = lowest + int16(s.IntN(int(highest-lowest)+1))
	s.step = step{history: s.history}
	s.step.request = m.make(s)
	s.step.request.SetVersion(s.version)
}

func (s *sequence) follow(response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.ProduceResponse:
		s.followProduce(response)
		time.Sleep(time.Millisecond) // Or two appends might tie in time on just one broker.
	case *kmsg.FetchResponse:
		s.followFetch(response)
	case *kmsg.DeleteRecordsResponse:
		s.followDeleteRecords(response)
	case *kmsg.JoinGroupResponse:
		s.followJoin(response)
	case *kmsg.LeaveGroupResponse:
		s.followLeave(response)
	case *kmsg.DeleteGroupsResponse:
		s.followDeleteGroups(response)
	case *kmsg.MetadataResponse:
		s.followMetadata(response)
	case *kmsg.CreateTopicsResponse, *kmsg.DeleteTopicsResponse,
		*kmsg.CreatePartitionsResponse, *kmsg.AlterConfigsResponse,
		*kmsg.IncrementalAlterConfigsResponse:
		if s.brokers.kafka.answerOf(response).hasSuccess() {
			s.refreshTopics()
		}
	}
}

func (s *sequence) removeTopics(names []string) {
	s.brokers.kafka.removeTopics(names)
	s.brokers.millrace.removeTopics(names)
	s.refreshTopics()
}

func (s *sequence) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *sequence, choices ...T) T { return choices[s.IntN(len(choices))] }

// mostly returns `usual`, but one time in `n` one of the others.
func mostly[T any](s *sequence, n int, usual T, others ...T) T {
	if s.oneIn(n) {
		return pick(s, others...)
	}
	return usual
}

// some returns up to `most` different results of `draw`, and at least one.
func some[T comparable](s *sequence, most int, draw func() T) (drawn []T) {
	for range 1 + s.IntN(most) {
		if next := draw(); !slices.Contains(drawn, next) {
			drawn = append(drawn, next)
		}
	}
	return drawn
}

// sometimesTwice may repeat the first element.
func sometimesTwice[T any](s *sequence, list []T) []T {
	return mostly(s, 20, list, append(slices.Clone(list), list[0]))
}
