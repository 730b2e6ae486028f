package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/millrace/millrace/experiments/target/child"
)

// answerTimeout bounds a step that only waits for the relay to be scheduled.
const answerTimeout = 30 * time.Second

// Serve is the body of a relay's process. It reads a Config and then any number
// of States, as JSON, and answers each with a string: empty, or why it was
// refused. It returns when its input ends.
func Serve(input io.Reader, output io.Writer) error {
	orders, answers := json.NewDecoder(input), json.NewEncoder(output)
	var config Config
	if err := orders.Decode(&config); err != nil {
		return fmt.Errorf("read the relay's routes: %w", err)
	}
	r, err := Start(config)
	if err != nil {
		return err
	}
	defer r.Close()
	for refusal := ""; ; {
		if err := answers.Encode(refusal); err != nil {
			return err
		}
		var state State
		if err := orders.Decode(&state); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the relay's state: %w", err)
		}
		refusal = ""
		if err := r.Set(state); err != nil {
			refusal = err.Error()
		}
	}
}

// Process is a relay in a process of its own. In that of the load generator its
// work would count as the clients', and wait behind theirs.
type Process struct {
	*child.Child
	orders  *json.Encoder
	answers *json.Decoder
	output  *os.File
}

// StartProcess runs a command that calls Serve, and returns once it listens. The caller must Kill it.
func StartProcess(command *exec.Cmd, config Config) (*Process, error) {
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &Process{answers: json.NewDecoder(output), output: output}
	command.Stdout = stdout
	input, err := command.StdinPipe()
	if err == nil {
		p.orders = json.NewEncoder(input)
		p.Child, err = child.Start("the relay between brokers", command)
	}
	_ = stdout.Close()
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	if err := p.awaitAnswer(p.orders.Encode(config)); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Set is Relay.Set, for one goroutine at a time.
func (p *Process) Set(state State) error { return p.awaitAnswer(p.orders.Encode(state)) }

func (p *Process) awaitAnswer(unsent error) error {
	var refusal string
	_ = p.output.SetReadDeadline(time.Now().Add(answerTimeout)) // It fails only once the relay is killed.
	if unsent != nil || p.answers.Decode(&refusal) != nil {
		// One that is ending is given the time to say why.
		select {
		case <-p.Exited():
		case <-time.After(time.Second):
			p.Kill()
		}
		return fmt.Errorf("%s did not answer: %w", p.Name, p.ExitReason())
	}
	if refusal != "" {
		return errors.New(refusal)
	}
	return nil
}

// Kill ends the process, and with it every connection.
func (p *Process) Kill() {
	p.Child.Kill()
	_ = p.output.Close()
}
