package main

import (
	"encoding/json"
	"fmt"
	"log"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A pair is the two brokers.
type pair struct {
	kafka, millrace *broker
	ids             ids
	tally           tally
	unknowns        unknowns
	trace           bool
}

// A step is one request.
type step struct {
	request  kmsg.Request
	flaw     string             // What was done to its batch, if anything.
	attempts map[string]attempt // Its idempotent batches, by place.
	keyless  map[string]bool    // The places whose batches have a record without a key.
	existing map[string]*topic  // The topics, beforehand.
	history
}

// A history is what some allowances need to know of earlier steps.
type history struct {
	starts    map[string]int64 // By place, where records have been deleted.
	newTopics map[string]bool  // Those made since the session's last fetch.
	unknowns  *unknowns        // The pair's, since its connections outlive a sequence.
}

// A difference is a place where the answers to a step disagree. A missing value is nil.
type difference struct {
	step
	path            string // As "Topics[a].Partitions[0].ErrorCode".
	kafka, millrace any
	beside          answer // The part of Kafka's answer that holds the value.
	besideOurs      answer // The same of Millrace's.
}

func newPair(kafkaPort, millracePort int) *pair {
	p := &pair{
		kafka:    newBroker("Kafka", kafkaPort),
		millrace: newBroker("Millrace", millracePort),
		ids:      newIDs(),
		tally:    newTally(),
	}
	p.kafka.prepare()
	p.millrace.prepare()
	return p
}

// versions returns the range that both serve.
func (p *pair) versions(key kmsg.Key) (lowest, highest int16) {
	theirs := p.kafka.versions[key.Int16()]
	ours, served := p.millrace.versions[key.Int16()]
	if !served {
		log.Fatalf("Millrace does not serve %s", key.Name())
	}
	lowest = max(theirs.MinVersion, ours.MinVersion)
	if key == kmsg.Produce {
		lowest = 3 // Both advertise older ones that they do not serve.
	}
	return lowest, min(theirs.MaxVersion, ours.MaxVersion)
}

// compare asks both brokers. It returns Kafka's response, and the topics that an allowed
// difference has left in different states.
func (p *pair) compare(s step) (response kmsg.Response, diverged []string, err error) {
	response = p.kafka.ask(s.request)
	theirs := p.kafka.answerOf(response)
	back := translate(reflect.ValueOf(s.request), p.ids.toMillrace)
	ours := p.millrace.answerOf(p.millrace.ask(s.request))
	translate(reflect.ValueOf(s.request), back)
	p.tally.count(s.request, theirs)
	if p.trace {
		fmt.Printf("%s -> %v\n", show(s.request), theirs)
	}

	var complaints []string
	for _, d := range p.differences(difference{step: s, kafka: theirs, millrace: ours}) {
		i := slices.IndexFunc(allowed, func(a allowance) bool { return a.covers(d) })
		if i < 0 {
			complaints = append(complaints, d.String())
			continue
		}
		p.tally.allowed[allowed[i].name]++
		if allowed[i].diverges && !slices.Contains(diverged, d.topic()) {
			diverged = append(diverged, d.topic())
		}
	}
	if complaints != nil {
		err = fmt.Errorf("%s\n  request:  %s\n  Kafka:    %v\n  Millrace: %v",
			strings.Join(complaints, "\n"), show(s.request), theirs, ours)
	}
	return response, diverged, err
}

// differences finds all at or below `at`. Where error codes differ, that explains the rest.
func (p *pair) differences(at difference) (found []difference) {
	theirs, _ := at.kafka.(answer)
	ours, _ := at.millrace.(answer)
	if theirs == nil || ours == nil {
		if !p.same(at.field(), at.kafka, at.millrace) {
			found = append(found, at)
		}
		return found
	}
	keys := sortedKeys(theirs, ours)
	if theirs["ErrorCode"] != ours["ErrorCode"] {
		keys = []string{"ErrorCode"}
	}
	for _, key := range keys {
		path := strings.TrimPrefix(at.path+"."+key, ".")
		found = append(
			found,
			p.differences(difference{at.step, path, theirs[key], ours[key], theirs, ours})...)
	}
	return found
}

func (p *pair) same(field string, kafka, millrace any) bool {
	if slices.Contains(idFields, field) {
		return p.ids.match(kafka, millrace)
	}
	return reflect.DeepEqual(kafka, millrace) || (isVoid(kafka) && isVoid(millrace))
}

// A topic that is listed with no partitions says as much as one that is left out.
func isVoid(value any) bool {
	element, ok := value.(answer)
	return value == nil || (ok && element != nil && len(element) == 0)
}

func (d difference) field() string {
	return d.path[strings.LastIndex(d.path, ".")+1:]
}

// place is the path of what holds the field.
func (d difference) place() string {
	return strings.TrimSuffix(d.path, "."+d.field())
}

func (d difference) topic() string {
	_, rest, _ := strings.Cut(d.path, "Topics[")
	name, _, _ := strings.Cut(rest, "]")
	return name
}

func (d difference) String() string {
	text := fmt.Sprintf("%s v%d %s: Kafka has %v, Millrace %v",
		kmsg.NameForKey(d.request.Key()), d.request.GetVersion(), d.path, d.kafka, d.millrace)
	if d.flaw != "" {
		text += ", for a batch with " + d.flaw
	}
	return text
}

func show(request kmsg.Request) string {
	text, err := json.Marshal(request)
	if err != nil {
		log.Fatal(err)
	}
	return kmsg.NameForKey(
		request.Key(),
	) + strings.ReplaceAll(
		string(text),
		`,"UnknownTags":{}`,
		"",
	)
}
