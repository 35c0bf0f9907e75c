package main

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func franzProduce(address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	if err != nil {
		return err
	}
	defer client.Close()
	return sendInput(func(records []record) error {
		var messages []*kgo.Record
		for _, r := range records {
			message := &kgo.Record{Topic: topic, Key: r.key, Value: r.value}
			for _, h := range r.headers {
				message.Headers = append(message.Headers, kgo.RecordHeader{Key: h.name, Value: h.value})
			}
			messages = append(messages, message)
		}
		return client.ProduceSync(context.Background(), messages...).FirstErr()
	})
}

func franzConsume(address string) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(address),
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.HeartbeatInterval(interval),
		kgo.AutoCommitInterval(interval),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx := untilInputEnds(); ctx.Err() == nil; {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		for message := range fetches.RecordsAll() {
			r := record{key: message.Key, value: message.Value}
			for _, h := range message.Headers {
				r.headers = append(r.headers, header{h.Key, h.Value})
			}
			r.print()
		}
	}
	return nil
}

func franzEcho(address string, l login) ([]byte, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(address),
		kgo.DialTLSConfig(l.tls),
		kgo.SASL(l.franzMechanism()),
		kgo.ConsumeTopics(l.topic),
	)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx := context.Background()
	message := &kgo.Record{Topic: l.topic, Value: []byte(l.user)}
	if err := client.ProduceSync(ctx, message).FirstErr(); err != nil {
		return nil, err
	}
	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return nil, err
	}
	return fetches.Records()[0].Value, nil
}

func franzTransact(address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID("transfers"))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.BeginTransaction()
}

func franzACLs(address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kmsg.NewPtrDescribeACLsRequest().RequestWith(context.Background(), client)
	return err
}
