package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const firstVersionWithZstd = 7

// A partition is what two idempotent producers have written to it.
type partition [2]producer

type producer struct {
	epoch int16
	next  int32
	sent  []batch
}

// An attempt is an idempotent producer's batch on its way to a partition.
type attempt struct {
	batch
	writer *producer
	end    int64 // The partition's, beforehand.
}

// place is the path of a partition's answer.
func place(topic string, index int32) string {
	return fmt.Sprintf("Topics[%s].Partitions[%d]", topic, index)
}

func (s *sequence) produce() kmsg.Request {
	request := &kmsg.ProduceRequest{
		Acks: mostly(s, 20, pick[int16](s, 1, -1), 0, 0, 2, -2), TimeoutMillis: timeoutMillis}
	s.step.attempts, s.step.keyless = map[string]attempt{}, map[string]bool{}
	for _, chosen := range s.selections() {
		name := mostly(s, 100, chosen.topic, offsetsTopic)
		asked := kmsg.ProduceRequestTopic{Topic: name}
		for _, index := range chosen.partitions {
			b := s.batch()
			if p := s.partition(name, index); p != nil && request.Acks != 0 && s.oneIn(2) {
				id := s.IntN(len(p))
				b = s.idempotent(b, int64(id), p[id])
				s.step.attempts[place(name, index)] = attempt{
					b,
					&p[id],
					s.brokers.kafka.end(name, index),
				}
			}
			s.step.keyless[place(name, index)] = slices.ContainsFunc(b.records,
				func(record kmsg.Record) bool { return record.Key == nil })
			asked.Partitions = append(asked.Partitions,
				kmsg.ProduceRequestTopicPartition{Partition: index, Records: b.encode()})
		}
		request.Topics = append(request.Topics, asked)
	}
	return request
}

// produceFlawed sends one batch alone, because for some flaws Kafka fails the whole request.
func (s *sequence) produceFlawed() kmsg.Request {
	f, b := pick(s, flaws...), s.batch()
	if s.version < firstVersionWithZstd && b.Attributes == int16(kgo.CodecZstd) {
		b.Attributes = 0
	}
	for i := range b.records { // So that no topic's settings find another fault with them.
		b.records[i].Key, b.records[i].Value = s.noise(5), s.noise(10)
	}
	s.step.flaw = f.name
	return &kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{
		Topic:      s.existingTopicName(),
		Partitions: []kmsg.ProduceRequestTopicPartition{{Records: f.spoil(b)}},
	}}}
}

// idempotent mostly makes `b` the writer's next batch. It may also be a retry, or out of turn.
func (s *sequence) idempotent(b batch, id int64, writer producer) batch {
	if len(writer.sent) > 0 && s.oneIn(5) {
		return pick(s, writer.sent[max(0, len(writer.sent)-7):]...) // Brokers remember five.
	}
	b.ProducerID = id
	b.ProducerEpoch = mostly(s, 10, writer.epoch, writer.epoch+1, max(0, writer.epoch-1))
	b.FirstSequence = 0
	if b.ProducerEpoch == writer.epoch {
		b.FirstSequence = writer.next
	}
	b.FirstSequence = mostly(
		s,
		10,
		b.FirstSequence,
		0,
		writer.next/2,
		writer.next|64,
		math.MaxInt32-1,
	)
	return b
}

func (s *sequence) batch() batch {
	count := 1 + s.Int32N(5)
	b := batch{xerial: s.oneIn(2), RecordBatch: kmsg.RecordBatch{
		PartitionLeaderEpoch: pick[int32](s, -1, 0, 7),
		Magic:                2,
		Attributes:           mostly(s, 2, 0, int16(s.IntN(len(codecs)))),
		LastOffsetDelta:      count - 1,
		FirstTimestamp:       s.recordTime(),
		ProducerID:           -1,
		ProducerEpoch:        -1,
		FirstSequence:        -1,
		NumRecords:           count,
	}}
	for delta := range count {
		record := kmsg.Record{OffsetDelta: delta, Key: s.data(), Value: s.data()}
		if delta > 0 {
			record.TimestampDelta64 = s.recordTime() - b.FirstTimestamp
		}
		for range mostly(s, 4, 0, 1, 2) {
			record.Headers = append(
				record.Headers,
				kmsg.Header{Key: pick(s, "", "h", "é"), Value: s.data()},
			)
		}
		b.MaxTimestamp = max(b.MaxTimestamp, b.FirstTimestamp+record.TimestampDelta64)
		b.records = append(b.records, record)
	}
	// Far from every limit on sizes, since the brokers' compressors are not the same.
	if s.oneIn(15) {
		b.records[0].Value = s.noise(mostly(s, 10, 5000, 1_100_000))
	}
	b.MaxTimestamp = mostly(s, 10, b.MaxTimestamp, -1, pastMillis+500)
	return b
}

func (s *sequence) recordTime() int64 { return pastMillis + s.Int64N(200) }

func (s *sequence) data() []byte { return mostly(s, 8, s.noise(1+s.IntN(30)), nil, []byte{}) }

func (s *sequence) noise(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(s.Uint32())
	}
	return data
}

// unknowns has the places that each of the latest Produce replies called unknown, newest first.
type unknowns [4][]string

func (u *unknowns) includes(place string) bool {
	return slices.Contains(slices.Concat(u[:]...), place)
}

func (s *sequence) followProduce(response *kmsg.ProduceResponse) {
	var unknown []string
	for _, t := range response.Topics {
		for _, answered := range t.Partitions {
			if answered.ErrorCode == kerr.UnknownTopicOrPartition.Code {
				unknown = append(unknown, place(t.Topic, answered.Partition))
			}
			a, ok := s.step.attempts[place(t.Topic, answered.Partition)]
			if ok && answered.BaseOffset == a.end {
				next := (a.FirstSequence + a.NumRecords) & math.MaxInt32
				*a.writer = producer{a.ProducerEpoch, next, append(a.writer.sent, a.batch)}
			}
		}
	}
	if s.step.request.(*kmsg.ProduceRequest).Acks != 0 {
		copy(s.unknowns[1:], s.unknowns[:])
		s.unknowns[0] = unknown
	}
}

func (s *sequence) initProducerID() kmsg.Request {
	return &kmsg.InitProducerIDRequest{
		TransactionalID:          mostly(s, 5, nil, new("")),
		TransactionTimeoutMillis: pick[int32](s, -1, 1000),
		ProducerID:               mostly[int64](s, 3, -1, 1<<40),
		ProducerEpoch:            mostly[int16](s, 3, -1, 3),
	}
}
