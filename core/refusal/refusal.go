// Package refusal turns errors into the codes of Kafka's protocol, in one place.
//
// It is internal to Millrace and not offered as API.
package refusal

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error is a request that the broker will not or cannot carry out.
type Error struct {
	Code    int16  `json:"code"`
	Message string `json:"message"`
}

// New returns a refusal with kind's code and a message that names the cause.
func New(kind *kerr.Error, format string, args ...any) error {
	return &Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Is lets errors.Is match a refusal against its kind.
func (e *Error) Is(target error) bool {
	kind, ok := target.(*kerr.Error)
	return ok && kind.Code == e.Code
}

// Code returns the code that a client is told for err, which may be nil. An
// error that is no refusal came from storage.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Code
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.KafkaStorageError.Code
}

// maxMessage keeps a message that quotes a client's text within a protocol string.
const maxMessage = 1024

// Message returns the text that a client is told for err, or nil. Storage
// errors name paths, so they stay in the broker's log.
func Message(err error) *string {
	if refused, ok := errors.AsType[*Error](err); ok {
		return new(fmt.Sprintf("%.*s", maxMessage, refused.Message))
	}
	return nil
}
