//go:build interop

package interop

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
)

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	must(t, err)
	return string(encoded)
}

// pythonAvro is one process for the whole of a test.
type pythonAvro struct {
	t       *testing.T
	input   io.Writer
	answers *bufio.Reader
	log     string
}

type pythonRequest struct {
	Method string  `json:"method"`
	Schema string  `json:"schema,omitempty"`
	Orders []order `json:"orders,omitempty"`
	Count  int     `json:"count,omitempty"`
}

func startPythonAvro(t *testing.T, c *cluster, urls []string) *pythonAvro {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	command := newCommand(ctx, []string{installed("venv/bin/python"), "schemas/with_confluent_avro.py", c.bootstrap(), strings.Join(urls, ","), ordersTopic})
	log := newLog(t, "python.log")
	command.Stderr = log
	input, err := command.StdinPipe()
	must(t, err)
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() {
		cancel()
		_ = command.Wait() // It was killed.
	})
	return &pythonAvro{t, input, bufio.NewReader(output), log.Name()}
}

func (p *pythonAvro) ask(request pythonRequest) ([]order, error) {
	_, _ = fmt.Fprintln(p.input, asJSON(p.t, request)) // If it has ended, the read fails too.
	line, err := p.answers.ReadBytes('\n')
	if err != nil {
		log, _ := os.ReadFile(p.log)
		return nil, fmt.Errorf("the process ended, and its log ends:\n%s", log[max(len(log)-3000, 0):])
	}
	var answer struct {
		Result  []order
		Refusal string
	}
	if err = json.Unmarshal(line, &answer); answer.Refusal != "" {
		err = errors.New(answer.Refusal)
	}
	return answer.Result, err
}

func (p *pythonAvro) write(schema string, orders []order) error {
	_, err := p.ask(pythonRequest{Method: "write", Schema: schema, Orders: orders})
	return err
}

func (p *pythonAvro) read(schema string, count int) ([]order, error) {
	return p.ask(pythonRequest{Method: "read", Schema: schema, Count: count})
}

// commandAvro is `millrace produce` and `millrace consume`.
type commandAvro struct {
	t       *testing.T
	cluster *cluster
	urls    []string
}

func (c commandAvro) run(input, schema string, words ...string) (string, error) {
	return run(c.t.Context(), input, append([]string{installed("millrace"), "--bootstrap", c.cluster.bootstrap(), "--registry", strings.Join(c.urls, ","),
		"--key-separator", "=", "--key-schema", `{"type":"long"}`, "--value-schema", schema}, words...))
}

func (c commandAvro) write(schema string, orders []order) error {
	var lines strings.Builder
	for _, o := range orders {
		fmt.Fprintf(&lines, "%d=%s\n", o.ID, asJSON(c.t, o))
	}
	_, err := c.run(lines.String(), schema, "produce", ordersTopic)
	return err
}

// A decimal is printed as a number, and an order holds it as text.
var printedTotal = regexp.MustCompile(`"total":([-.\d]+)`)

func (c commandAvro) read(schema string, _ int) (orders []order, err error) {
	output, err := c.run("", schema, "consume", ordersTopic, "--to-end")
	for line := range strings.Lines(output) {
		var o order
		key, value, _ := strings.Cut(printedTotal.ReplaceAllString(line, `"total":"$1"`), "=")
		if err := json.Unmarshal([]byte(value), &o); err != nil || key != fmt.Sprint(o.ID) {
			return nil, errors.Join(err, fmt.Errorf("it printed %q", line))
		}
		orders = append(orders, o)
	}
	return orders, err
}
