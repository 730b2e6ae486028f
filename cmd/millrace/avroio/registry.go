// Package avroio converts the keys and values of produce and consume between JSON
// and Avro in Confluent's framing, with the schemas of a registry.
//
// It is internal to Millrace and not offered as API.
package avroio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/avro"
)

const (
	// attemptTime outlasts a broker's own wait for its cluster.
	attemptTime = 12 * time.Second
	// rounds is how often each address is tried while it does not answer or is busy.
	rounds     = 3
	roundPause = 300 * time.Millisecond
)

// Registry is a schema registry at one or more addresses. It is for one goroutine.
type Registry struct {
	// clients starts with the one that answered last.
	clients []*sr.Client
}

// NewRegistry takes URLs, or HOST:PORT to go with the default scheme. No error shows a URL's password.
func NewRegistry(addresses []string, scheme string, client *http.Client) (*Registry, error) {
	r := &Registry{}
	for _, address := range addresses {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = scheme + "://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.RawQuery+parsed.Fragment != "" {
			return nil, errors.New("want HOST:PORT, or a URL such as https://[USER:PASSWORD@]HOST:PORT")
		}
		options := []sr.ClientOpt{sr.HTTPClient(client), sr.UserAgent("millrace")}
		if password, _ := parsed.User.Password(); parsed.User != nil {
			options = append(options, sr.BasicAuth(parsed.User.Username(), password))
		}
		parsed.User = nil
		one, err := sr.NewClient(append(options, sr.URLs(strings.TrimRight(parsed.String(), "/")))...)
		if err != nil {
			return nil, err
		}
		r.clients = append(r.clients, one)
	}
	if len(r.clients) == 0 {
		return nil, errors.New("it is empty")
	}
	return r, nil
}

// refusal is an answer that another try would not change.
type refusal struct{ *sr.ResponseError }

func (r refusal) Error() string {
	return fmt.Sprintf("the registry answered %d: %.2000s", r.StatusCode, strings.Join(strings.Fields(cmp.Or(r.Message, string(r.Raw))), " "))
}

// IsNoSubject tells whether the registry answered that a subject does not exist.
func IsNoSubject(err error) bool { return refusedWith(err, schemas.SubjectNotFound) }

func refusedWith(err error, code schemas.Code) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.ErrorCode == int(code)
}

func ask[Answer any](ctx context.Context, r *Registry, question func(context.Context, *sr.Client) (Answer, error)) (answer Answer, err error) {
	for try := range rounds * len(r.clients) {
		if try > 0 && try%len(r.clients) == 0 {
			select {
			case <-time.After(roundPause):
			case <-ctx.Done():
			}
		}
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		answer, err = question(attempt, r.clients[0])
		cancel()
		response, answered := errors.AsType[*sr.ResponseError](err)
		switch {
		case err == nil:
			return answer, nil
		case ctx.Err() != nil:
			return answer, ctx.Err()
		case answered && response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests:
			return answer, refusal{response}
		case answered:
			err = errors.New(refusal{response}.Error())
		}
		r.clients = append(r.clients[1:], r.clients[0])
	}
	if failed, ok := errors.AsType[*url.Error](err); ok { // The client's own words only repeat the URL.
		err = fmt.Errorf("%w; --registry takes the address that a broker has as --http", failed)
	}
	return answer, fmt.Errorf("the registry is not available: %w", err)
}

func (r *Registry) version(ctx context.Context, subject string, version int) (sr.SubjectSchema, error) {
	found, err := ask(ctx, r, func(ctx context.Context, client *sr.Client) (sr.SubjectSchema, error) {
		return client.SchemaByVersion(ctx, subject, version)
	})
	if err != nil {
		return found, fmt.Errorf("subject %q: %w", subject, err)
	}
	return found, nil
}

func (r *Registry) byID(ctx context.Context, id int) (*avro.Schema, error) {
	found, err := ask(ctx, r, func(ctx context.Context, client *sr.Client) (sr.Schema, error) { return client.SchemaByID(ctx, id) })
	var parsed *avro.Schema
	if err == nil {
		parsed, err = r.parse(ctx, found)
	}
	if err != nil {
		return nil, fmt.Errorf("schema %d: %w", id, err)
	}
	return parsed, nil
}

// fetch returns a chosen schema, and its id unless it was given as text.
func (r *Registry) fetch(ctx context.Context, choice Choice, subject string) (parsed *avro.Schema, id int, err error) {
	switch {
	case choice.text != "":
		parsed, err = avro.Parse(choice.text)
		return parsed, 0, err
	case choice.id != 0:
		parsed, err = r.byID(ctx, choice.id)
		return parsed, choice.id, err
	}
	found, err := r.version(ctx, cmp.Or(choice.subject, subject), choice.version)
	if err == nil {
		parsed, err = r.parse(ctx, found.Schema)
	}
	return parsed, found.ID, err
}

// parse fetches what a schema refers to, deleted or not.
func (r *Registry) parse(ctx context.Context, schema sr.Schema) (*avro.Schema, error) {
	if schema.Type != sr.TypeAvro {
		return nil, ContentError{fmt.Errorf("its type is %v, not Avro", schema.Type)}
	}
	var texts []string
	asked, have := map[sr.SchemaReference]bool{}, map[int]bool{}
	var gather func([]sr.SchemaReference) error
	gather = func(references []sr.SchemaReference) error {
		for _, reference := range references {
			if reference.Name = ""; asked[reference] {
				continue
			} else if asked[reference] = true; len(have) > avro.MaxReferences {
				return ContentError{fmt.Errorf("it refers to more than %d schemas", avro.MaxReferences)}
			}
			found, err := r.version(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
			if err == nil && !have[found.ID] {
				have[found.ID] = true
				err = gather(found.References)
				texts = append(texts, found.Schema.Schema)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := gather(schema.References); err != nil {
		return nil, err
	}
	parsed, err := avro.Parse(schema.Schema, texts...)
	if err != nil {
		return nil, ContentError{err}
	}
	return parsed, nil
}
