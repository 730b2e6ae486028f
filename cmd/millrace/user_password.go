package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPasswordBytes = 1024

// readPassword takes a new password from a file, or else from the terminal or
// standard input. Its errors quote none of it.
func readPassword(command *cobra.Command, path string) (string, error) {
	input := command.InOrStdin()
	if command.Flags().Changed("password-file") {
		file, err := os.Open(path)
		if err != nil {
			return "", usageError{fmt.Errorf("--password-file: %w", err)}
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	read := func() (string, error) {
		text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, encodings.BOMOverride(transform.Nop)), 2*maxPasswordBytes))
		return string(text), err
	}
	if file, ok := input.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		terminal := int(file.Fd())
		if state, err := term.GetState(terminal); err == nil {
			defer func() { _ = term.Restore(terminal, state) }() // An interruption would leave the echo off.
		}
		read = func() (string, error) { return askTwice(terminal, command.ErrOrStderr()) }
	}
	text, err := unlessInterrupted(command.Context(), read)
	if err != nil {
		return "", fmt.Errorf("read the password: %w", err)
	}
	switch password := strings.TrimSpace(text); {
	case password == "":
		return "", usageError{errors.New("the password is empty: give it on standard input, or with --password-file")}
	case len(password) > maxPasswordBytes || !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return "", usageError{fmt.Errorf("a password is one line of UTF-8 text, of at most %d bytes", maxPasswordBytes)}
	default:
		return password, nil
	}
}

func askTwice(terminal int, prompts io.Writer) (string, error) {
	var typed [2][]byte
	for i, prompt := range []string{"New password: ", "Once more: "} {
		_, _ = io.WriteString(prompts, prompt)
		line, err := term.ReadPassword(terminal)
		_, _ = io.WriteString(prompts, "\n")
		if typed[i] = line; err != nil {
			return "", err
		}
	}
	if string(typed[0]) != string(typed[1]) {
		return "", errors.New("the two differ")
	}
	return string(typed[0]), nil
}

// unlessInterrupted leaves read behind if ctx ends first, since nothing can cancel a read of standard input.
func unlessInterrupted(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
