package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

type login struct {
	tls                              *tls.Config
	mechanism, user, password, topic string
}

// An echo sends the user's name to the login's topic, and returns the first value there.
type echo func(address string, l login) ([]byte, error)

func parseLogin(line string) (login, error) {
	l := login{tls: &tls.Config{RootCAs: x509.NewCertPool()}}
	var authority string
	if _, err := fmt.Sscan(line, &authority, &l.mechanism, &l.user, &l.password, &l.topic); err != nil {
		return l, err
	}
	certificate, err := os.ReadFile(authority)
	l.tls.RootCAs.AppendCertsFromPEM(certificate)
	return l, err
}

func (l login) franzMechanism() sasl.Mechanism {
	switch l.mechanism {
	case "SCRAM-SHA-256":
		return scram.Auth{User: l.user, Pass: l.password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: l.user, Pass: l.password}.AsSha512Mechanism()
	default:
		return plain.Auth{User: l.user, Pass: l.password}.AsMechanism()
	}
}

// eachLogin returns a command that prints the echo for each line of input.
func eachLogin(through echo) func(address string) error {
	return func(address string) error {
		lines := bufio.NewScanner(os.Stdin)
		for lines.Scan() {
			l, err := parseLogin(lines.Text())
			if err != nil {
				return err
			}
			value, err := through(address, l)
			if err != nil {
				return fmt.Errorf("%s: %w", l.mechanism, err)
			}
			fmt.Println(string(value))
		}
		return lines.Err()
	}
}
