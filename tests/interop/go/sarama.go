package main

import (
	"context"
	"log"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/sasl"
)

func saramaProduce(address string) error {
	producer, err := sarama.NewSyncProducer([]string{address}, nil)
	if err != nil {
		return err
	}
	defer producer.Close()
	return sendInput(func(records []record) error {
		var messages []*sarama.ProducerMessage
		for _, r := range records {
			message := &sarama.ProducerMessage{
				Topic: topic,
				Key:   sarama.ByteEncoder(r.key),
				Value: sarama.ByteEncoder(r.value),
			}
			for _, h := range r.headers {
				message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(h.name), Value: h.value})
			}
			messages = append(messages, message)
		}
		return producer.SendMessages(messages)
	})
}

func saramaConsume(address string) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = interval
	config.Consumer.Group.Heartbeat.Interval = interval
	member, err := sarama.NewConsumerGroup([]string{address}, group, config)
	if err != nil {
		return err
	}
	for ctx := untilInputEnds(); ctx.Err() == nil; {
		if err := member.Consume(ctx, []string{topic}, saramaPrinter{}); err != nil {
			log.Print(err)
		}
	}
	return member.Close()
}

type saramaPrinter struct{}

func (saramaPrinter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaPrinter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaPrinter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		r := record{key: message.Key, value: message.Value}
		for _, h := range message.Headers {
			r.headers = append(r.headers, header{string(h.Key), h.Value})
		}
		r.print()
		session.MarkMessage(message, "")
	}
	return nil
}

func saramaEcho(handshakeVersion int16) echo {
	return func(address string, l login) ([]byte, error) {
		config := sarama.NewConfig()
		config.Producer.Return.Successes = true
		config.Net.TLS.Enable, config.Net.TLS.Config = true, l.tls
		// It refuses to combine ApiVersions with version 0.
		config.ApiVersionsRequest = handshakeVersion != sarama.SASLHandshakeV0
		config.Net.SASL.Enable, config.Net.SASL.Version = true, handshakeVersion
		config.Net.SASL.Mechanism = sarama.SASLMechanism(l.mechanism)
		config.Net.SASL.User, config.Net.SASL.Password = l.user, l.password
		config.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
			return &saramaSCRAM{mechanism: l.franzMechanism()}
		}
		config.Consumer.MaxWaitTime = interval // Closing waits for the last fetch.
		client, err := sarama.NewClient([]string{address}, config)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		return saramaEchoThrough(client, l)
	}
}

func saramaEchoThrough(client sarama.Client, l login) ([]byte, error) {
	producer, err := sarama.NewSyncProducerFromClient(client)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	message := &sarama.ProducerMessage{Topic: l.topic, Value: sarama.StringEncoder(l.user)}
	if _, _, err := producer.SendMessage(message); err != nil {
		return nil, err
	}
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return nil, err
	}
	partition, err := consumer.ConsumePartition(l.topic, 0, sarama.OffsetOldest)
	if err != nil {
		return nil, err
	}
	defer partition.Close()
	return (<-partition.Messages()).Value, nil
}

// saramaSCRAM lends franz-go's SCRAM to sarama, which has none of its own.
type saramaSCRAM struct {
	mechanism sasl.Mechanism
	session   sasl.Session
	done      bool
}

func (s *saramaSCRAM) Begin(_, _, _ string) error { return nil }
func (s *saramaSCRAM) Done() bool                 { return s.done }

func (s *saramaSCRAM) Step(challenge string) (string, error) {
	var answer []byte
	var err error
	if s.session == nil {
		s.session, answer, err = s.mechanism.Authenticate(context.Background(), "")
	} else {
		s.done, answer, err = s.session.Challenge([]byte(challenge))
	}
	return string(answer), err
}
