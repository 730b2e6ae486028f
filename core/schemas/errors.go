package schemas

import "fmt"

// Code is an error_code of Confluent's API. Its first three digits are the HTTP status.
type Code int

// The codes that the registry answers with.
const (
	BadRequest        Code = 400
	Forbidden         Code = 40301
	NoSuchPath        Code = 404
	SubjectNotFound   Code = 40401
	VersionNotFound   Code = 40402
	SchemaNotFound    Code = 40403
	SubjectDeleted    Code = 40404
	SubjectNotDeleted Code = 40405
	VersionDeleted    Code = 40406
	VersionNotDeleted Code = 40407
	LevelNotSet       Code = 40408
	ModeNotSet        Code = 40409
	WrongMethod       Code = 405
	Incompatible      Code = 409
	BodyTooLarge      Code = 413
	WrongContentType  Code = 415
	InvalidSchema     Code = 42201
	InvalidVersion    Code = 42202
	InvalidLevel      Code = 42203
	InvalidMode       Code = 42204
	NotPermitted      Code = 42205
	Referenced        Code = 42206
	InvalidSubject    Code = 42208
	SchemaTooLarge    Code = 42209
	Busy              Code = 42901
	StoreFailed       Code = 50001
	TimedOut          Code = 50002
)

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	if c >= 1000 {
		return int(c) / 100
	}
	return int(c)
}

// Errorf returns an *Error with the code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Error is a refusal. Its JSON form is the body of the response.
type Error struct {
	Code    Code   `json:"error_code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }
