package avroio

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/core/schemas/avro"
)

// ChoiceHelp says what ParseChoice takes.
const ChoiceHelp = `A SCHEMA is "latest" or a version's number, in the subject TOPIC-value or TOPIC-key; "id:N";
"subject:NAME" for the latest of another subject; the schema's JSON; or a file that holds it.`

const latest = -1

// Choice is a schema as a user names it.
type Choice struct {
	// One of text, id and version is set. Without a subject, the version is in the topic's.
	text        string
	id, version int
	subject     string
}

// Latest is the latest version of the topic's subject.
var Latest = Choice{version: latest}

// ParseChoice reads the file, if a file is what is named.
func ParseChoice(written string) (Choice, error) {
	written = strings.TrimSpace(written)
	number, isID := strings.CutPrefix(written, "id:")
	subject, isSubject := strings.CutPrefix(written, "subject:")
	n, err := strconv.ParseInt(number, 10, 32)
	switch {
	case written == "", isSubject && subject == "":
		return Choice{}, errors.New("it is empty")
	case written == "latest":
		return Latest, nil
	case isSubject:
		return Choice{subject: subject, version: latest}, nil
	case isID && (err != nil || n < 1), err == nil && n < 1:
		return Choice{}, fmt.Errorf("%.40q is no id or version: want a whole number from 1", number)
	case isID:
		return Choice{id: int(n)}, nil
	case err == nil:
		return Choice{version: int(n)}, nil
	case strings.ContainsAny(written[:1], `{["`):
		return fromText(written)
	}
	file, err := os.Open(written)
	if err != nil {
		return Choice{}, fmt.Errorf(`want "latest", a version, id:N, subject:NAME, JSON or a file: %w`, err)
	}
	defer func() { _ = file.Close() }() // It was only read.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), avro.MaxSchemaBytes+1))
	if err != nil {
		return Choice{}, err
	}
	return fromText(string(text))
}

func fromText(text string) (Choice, error) {
	if _, err := avro.Parse(text); err != nil {
		return Choice{}, fmt.Errorf("the schema is invalid: %w", err)
	}
	return Choice{text: text}, nil
}
