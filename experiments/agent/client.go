package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/machine"
)

// endTimeout is enough for brokers to be stopped by force and their data deleted.
const endTimeout = time.Minute

// Client is a session with one agent. Its calls may be made from several goroutines.
// Their errors name the agent by Name and hold no address, so a result may keep them.
type Client struct {
	Name  string
	Hello Hello

	conn     *http.ClientConn
	protocol int
	alive    context.Context // its cause says why the session ended
	lose     context.CancelCauseFunc
}

// Dial opens a session, or fails within a few seconds. ctx bounds only the
// opening. The caller must Close the client.
func Dial(ctx context.Context, name, address string, token Token) (*Client, error) {
	return dial(ctx, &Client{Name: name, protocol: Protocol}, address, token)
}

func dial(ctx context.Context, c *Client, address string, token Token) (*Client, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no answer within %v", connectTimeout))
	defer cancel()
	c.alive, c.lose = context.WithCancelCause(context.Background())
	stop := context.AfterFunc(ctx, func() { c.lose(context.Cause(ctx)) })
	err := c.greet(address, token)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.drop(err)
		return nil, fmt.Errorf("%s (%s): %w", c.Name, address, err)
	}
	return c, nil
}

func (c *Client) greet(address string, token Token) (err error) {
	transport := &http.Transport{
		TLSClientConfig: pinned(token.coordinator, token.agent), Protocols: onlyHTTP2(), HTTP2: liveness(DefaultSilence),
		MaxResponseHeaderBytes: maxHeaderBytes, DisableCompression: true,
	}
	if c.conn, err = transport.NewClientConn(c.alive, "https", address); errors.Is(err, ErrWrongToken) {
		return ErrWrongToken
	} else if err != nil {
		return fmt.Errorf("cannot reach an agent (is `millrace bench agent --listen` running there?): %w", err)
	}
	body, err := c.post(c.alive, sessionPath, nil)
	if err != nil {
		return err
	}
	if err := json.NewDecoder(io.LimitReader(body, maxRequestBytes)).Decode(&c.Hello); err != nil {
		return fmt.Errorf("read its greeting: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, body) // The answer stays open as long as the session.
		_ = c.loseContact()
	}()
	return sameBuild(machine.DescribeBuild(), c.Hello.Build)
}

func (c *Client) loseContact() error {
	lost := fmt.Errorf("%s: contact with its agent was lost", c.Name)
	c.lose(lost)
	return lost
}

// Lost returns why the session has ended, or nil. One that has ended never returns.
func (c *Client) Lost() error { return context.Cause(c.alive) }

// sameBuild refuses an agent of another commit, since a result records only one.
func sameBuild(ours, theirs machine.Build) error {
	if ours.CommitFrom == "" || theirs.CommitFrom == "" || ours.Commit == theirs.Commit {
		return nil
	}
	return fmt.Errorf("the agent was built from commit %.12s and this command from %.12s: install the same millrace on every host",
		theirs.Commit, ours.Commit)
}

// refusal is an agent's own account of a failure.
type refusal string

func (r refusal) Error() string { return string(r) }

func (c *Client) post(ctx context.Context, path string, question []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://agent"+path, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Header.Set(protocolHeader, strconv.Itoa(c.protocol))
	response, err := c.conn.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status stands in for what cannot be read.
	return nil, refusal(cmp.Or(strings.TrimSpace(string(text)), response.Status))
}

// Do asks an agent, and waits for its answer, for ctx, or for the session to be lost.
func (call Call[Q, A]) Do(ctx context.Context, c *Client, question Q) (answer A, err error) {
	encoded, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	body, err := c.post(ctx, call.path, encoded)
	if err == nil {
		err = json.NewDecoder(http.MaxBytesReader(nil, body, maxAnswerBytes)).Decode(&answer)
		_, _ = io.CopyN(io.Discard, body, maxErrorBytes) // An answer that is closed unread costs a reset.
		_ = body.Close()
	}
	_, refused := errors.AsType[refusal](err)
	switch {
	case err == nil:
		return answer, nil
	case ctx.Err() != nil:
		return answer, context.Cause(ctx)
	case !refused && (c.alive.Err() != nil || c.conn.Err() != nil):
		return answer, c.loseContact()
	}
	return answer, errors.New(c.Reported(err.Error()))
}

var ipAddress = regexp.MustCompile(`(\b\d{1,3}(\.\d{1,3}){3}\b|\[[0-9a-fA-F.]*:[0-9a-fA-F:.]*(%\w+)?\])(:\d+)?`)

// Reported returns a failure that the agent told of, with its name and without
// addresses. No text stays no text.
func (c *Client) Reported(text string) string {
	if text == "" {
		return ""
	}
	return c.Name + ": " + ipAddress.ReplaceAllString(text, "ADDRESS")
}

// Close ends the session, once the agent has stopped everything and deleted its data.
func (c *Client) Close() (err error) {
	if c.alive.Err() == nil {
		ctx, cancel := context.WithTimeoutCause(context.Background(), endTimeout, fmt.Errorf("%s had not cleaned up after %v", c.Name, endTimeout))
		defer cancel()
		_, err = endSession.Do(ctx, c, None{})
	}
	c.drop(errors.New("the session was closed"))
	return err
}

func (c *Client) drop(cause error) {
	c.lose(cause)
	if c.conn != nil {
		_ = c.conn.Close()
	}
}
