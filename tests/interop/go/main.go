// The Go clients' driver, which ../matrix.py describes. The first argument names the client.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

const (
	topic    = "orders"
	group    = "readers"
	interval = 100 * time.Millisecond // Of heartbeats and commits.
)

var commands = map[string]func(address string) error{
	"franz-go produce":  franzProduce,
	"franz-go consume":  franzConsume,
	"franz-go log-in":   eachLogin(franzEcho),
	"franz-go transact": franzTransact,
	"franz-go acls":     franzACLs,
	"kafka-go produce":  kafkaGoProduce,
	"kafka-go consume":  kafkaGoConsume,
	"sarama produce":    saramaProduce,
	"sarama consume":    saramaConsume,
	"sarama log-in":     eachLogin(saramaEcho(sarama.SASLHandshakeV1)),
	"sarama log-in-v0":  eachLogin(saramaEcho(sarama.SASLHandshakeV0)),
}

func main() {
	if len(os.Args) != 4 || commands[os.Args[1]+" "+os.Args[2]] == nil {
		log.Fatal("usage: driver CLIENT COMMAND ADDRESS")
	}
	if err := commands[os.Args[1]+" "+os.Args[2]](os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

type header struct {
	name  string
	value []byte
}

type record struct {
	key, value []byte
	headers    []header
}

func parseField(text string) []byte {
	if text == "null" {
		return nil
	}
	return []byte(text)
}

func formatField(bytes []byte) string {
	if bytes == nil {
		return "null"
	}
	return string(bytes)
}

func parseRecord(text string) record {
	fields := strings.Split(text, ",")
	parsed := record{key: parseField(fields[0]), value: parseField(fields[1])}
	for _, field := range fields[2:] {
		name, value, _ := strings.Cut(field, "=")
		parsed.headers = append(parsed.headers, header{name, parseField(value)})
	}
	return parsed
}

func (r record) print() {
	fields := []string{formatField(r.key), formatField(r.value)}
	for _, h := range r.headers {
		fields = append(fields, h.name+"="+formatField(h.value))
	}
	fmt.Println(strings.Join(fields, ","))
}

// sendInput gives send the records of each line of input.
func sendInput(send func([]record) error) error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		var records []record
		for text := range strings.FieldsSeq(lines.Text()) {
			records = append(records, parseRecord(text))
		}
		if err := send(records); err != nil {
			return err
		}
		fmt.Println("sent")
	}
	return lines.Err()
}

// untilInputEnds returns a context that lasts as long as the input does.
func untilInputEnds() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		io.Copy(io.Discard, os.Stdin)
	}()
	return ctx
}
