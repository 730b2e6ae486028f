package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/core/schemas"
)

const (
	// maxBody has room for the largest schema, quoted, and its references.
	maxBody = 8 << 20
	// maxBodies bounds the bodies of all the requests under way. They count as they arrive.
	maxBodies = 64 << 20
	// maxSubjectBytes has room for a topic's name and a record's.
	maxSubjectBytes = 1024
)

// bodyTypes leaves out those that a web page can send to another site unasked.
var bodyTypes = []string{contentType, "application/vnd.schemaregistry+json", "application/json", "application/octet-stream"}

// call is one request.
type call struct {
	*Registry
	ctx     context.Context
	request *http.Request
	query   url.Values

	// subject is Global, and number 0, if the path has none.
	subject string
	number  schemas.Number
	// held is its share of Registry.bodyBytes.
	held int64
}

func (c *call) parsePath() (err error) {
	if subject := c.request.PathValue("subject"); subject != "" {
		if c.subject, err = parseSubject(subject); err != nil {
			return err
		}
	}
	switch text := c.request.PathValue("version"); {
	case text == "":
	case text == "-1", strings.EqualFold(text, "latest"):
		c.number = schemas.Latest
	default:
		number, err := strconv.ParseUint(text, 10, 31)
		if c.number = schemas.Number(number); err != nil || number == 0 {
			return schemas.InvalidVersion.Errorf(`The specified version '%.40s' is not a valid version id. Allowed values are between [1, 2^31-1] and the string "latest"`, text)
		}
	}
	return nil
}

// parseSubject drops the name of the default context, which is the only one.
func parseSubject(name string) (string, error) {
	name = strings.TrimPrefix(name, ":.:")
	switch {
	case strings.HasPrefix(name, ":."):
		return "", schemas.InvalidSubject.Errorf("The subject %.100q names a context, and only the default one exists.", name)
	case name == "", len(name) > maxSubjectBytes, !utf8.ValidString(name), strings.ContainsFunc(name, unicode.IsControl):
		return "", schemas.InvalidSubject.Errorf("The subject %.100q is not valid: want 1 to %d bytes of UTF-8 without control codes.", name, maxSubjectBytes)
	}
	return name, nil
}

// flag reads a query parameter. Python's client writes "True".
func (c *call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

// prefix is the subjectPrefix parameter, without a context that stands for the default one.
func (c *call) prefix() string {
	return strings.TrimPrefix(strings.TrimPrefix(c.query.Get("subjectPrefix"), ":*:"), ":.:")
}

// page applies the offset and limit parameters. It never returns nil, which would be no list in JSON.
func page[Item any](c *call, items []Item) ([]Item, error) {
	bounds := map[string]int{"offset": 0, "limit": len(items)}
	for name := range bounds {
		if text := c.query.Get(name); text != "" {
			n, err := strconv.Atoi(text)
			if err != nil {
				return nil, schemas.BadRequest.Errorf("The parameter %s cannot be %.40q: want a whole number.", name, text)
			} else if n > 0 {
				bounds[name] = n
			}
		}
	}
	items = items[min(bounds["offset"], len(items)):]
	return append([]Item{}, items[:min(bounds["limit"], len(items))]...), nil
}

// Read reads the request's body within the budget.
func (c *call) Read(into []byte) (int, error) {
	n, err := c.request.Body.Read(into)
	c.held += int64(n)
	if all := c.bodyBytes.Add(int64(n)); c.held > maxBody {
		return n, errBodyTooLarge
	} else if all > maxBodies {
		return n, errNoRoom
	}
	return n, err
}

var (
	errBodyTooLarge = schemas.BodyTooLarge.Errorf("The request's body is over %d MiB.", maxBody>>20)
	errNoRoom       = schemas.Busy.Errorf("The broker already holds %d MiB of requests for schemas.", maxBodies>>20)
)

func readBody[Body any](c *call) (body Body, err error) {
	if given := c.request.Header.Get("Content-Type"); given != "" {
		if media, _, _ := mime.ParseMediaType(given); !slices.Contains(bodyTypes, media) {
			return body, schemas.WrongContentType.Errorf("The Content-Type cannot be %.100q: send %s.", given, contentType)
		}
	}
	if c.request.ContentLength > maxBody {
		return body, errBodyTooLarge
	}
	encoded, err := io.ReadAll(c)
	if refusal, ok := errors.AsType[*schemas.Error](err); ok {
		return body, refusal
	} else if err == nil && !utf8.Valid(encoded) {
		err = errors.New("it is not UTF-8")
	} else if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(encoded, []byte("\uFEFF")), &body)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, schemas.BadRequest.Errorf("The request's body cannot be read: %q cannot be a JSON %.40s. A schema is given as a string.", cmp.Or(wrong.Field, "the body"), wrong.Value)
	} else if err != nil {
		return body, schemas.BadRequest.Errorf("The request's body cannot be read: %v.", err)
	}
	return body, nil
}

// unused is a part of a request that the registry does not support. Clients send
// such parts empty, and one that is not must be refused rather than lost.
type unused struct{ filled bool }

func (u *unused) UnmarshalJSON(encoded []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(encoded, &members) != nil {
		members = map[string]json.RawMessage{"": encoded}
	}
	for _, member := range members {
		u.filled = u.filled || !slices.Contains([]string{"null", "{}", "[]", `""`, "false"}, string(bytes.Join(bytes.Fields(member), nil)))
	}
	return nil
}
