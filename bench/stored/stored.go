// Package stored reads and writes the files that results are kept in: whole
// or not at all, and never misread across format versions.
//
// It is internal to Millrace and not offered as API.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// MaxBytes is the largest file that is read. A run's result is about 100 kB at most.
const MaxBytes = 64 << 20

// JSON returns a document as it is saved: indented, with a final newline.
func JSON[Document any](document *Document) ([]byte, error) {
	encoded, err := json.MarshalIndent(document, "", "  ")
	return append(encoded, '\n'), err
}

// Write saves a document as JSON, as Replace does.
func Write[Document any](path string, document *Document) error {
	encoded, err := JSON(document)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return Replace(path, encoded)
}

// Replace puts content at path. If the process dies, path holds the old
// content or the new. A symbolic link at path is replaced, not followed.
func Replace(path string, content []byte) error {
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	_ = os.Remove(partial) // A dead process with this id may have left one.
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

// Bytes returns the content of a regular file of at most MaxBytes, without a byte order mark.
func Bytes(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB, which no result is", path, MaxBytes>>20)
	}
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

// Read returns the document at path, whose schema_version must be from 1 to
// newest. Fields that it does not know are ignored, since a version may gain some.
func Read[Document any](path string, newest int) (*Document, error) {
	content, err := Bytes(path)
	if err != nil {
		return nil, err
	}
	var header struct {
		Version int `json:"schema_version"`
	}
	if err := json.Unmarshal(content, &header); err != nil {
		return nil, damaged(path, content, err)
	}
	switch {
	case header.Version < 1:
		return nil, fmt.Errorf("%s has no schema_version, so millrace did not write it", path)
	case header.Version > newest:
		return nil, fmt.Errorf("%s is in format %d, and this millrace reads up to format %d; use a newer millrace", path, header.Version, newest)
	}
	document := new(Document)
	if err := json.Unmarshal(content, document); err != nil {
		return nil, damaged(path, content, err)
	}
	return document, nil
}

func damaged(path string, content []byte, err error) error {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, err = mistyped.Offset, fmt.Errorf("unexpected %s in %q", mistyped.Value, mistyped.Field)
	} else {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	line := 1 + bytes.Count(content[:min(int(offset), len(content))], []byte("\n"))
	return fmt.Errorf("%s is damaged at line %d: %w", path, line, err)
}
