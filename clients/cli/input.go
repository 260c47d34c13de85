package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"parley/spec"
)

const byteOrderMark = "\ufeff"

// input returns stdin, as a reader that an interrupt ends.
func (s *session) input() *bufio.Reader {
	if s.stdin == nil {
		from, to := io.Pipe()
		context.AfterFunc(s.ctx, func() { to.CloseWithError(context.Cause(s.ctx)) })
		go func() {
			_, err := io.Copy(to, s.cmd.InOrStdin())
			to.CloseWithError(err)
		}()
		s.stdin = bufio.NewReader(from)
	}
	return s.stdin
}

// ask returns a line of stdin.
func (s *session) ask(prompt string) (string, error) {
	if err := s.out.Flush(); err != nil {
		return "", err
	}
	fmt.Fprint(s.cmd.ErrOrStderr(), inert(prompt))
	if !s.interactive() { // Nothing echoes the answer's line end.
		defer fmt.Fprintln(s.cmd.ErrOrStderr())
	}
	line, err := s.input().ReadSlice('\n')
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	return strings.TrimSpace(string(line)), err
}

// askSecret is [session.ask] without an echo. It must be the first to read stdin.
func (s *session) askSecret(prompt string) (string, error) {
	if !s.interactive() {
		return s.ask("")
	}
	fmt.Fprint(s.cmd.ErrOrStderr(), prompt)
	defer fmt.Fprintln(s.cmd.ErrOrStderr())
	secret, err := term.ReadPassword(int(s.cmd.InOrStdin().(*os.File).Fd()))
	return string(secret), err
}

// text returns the parameter TEXT, or stdin if that is "-". A byte order mark,
// CRLF and a final line end are how a file was saved, not what it says.
func (s *session) text() (string, error) {
	text := s.value("TEXT")
	if text == "-" {
		data, err := s.readInput(2*spec.MaxBodyBytes + len(byteOrderMark+"\r\n"))
		if err != nil {
			return "", err
		}
		text = strings.TrimRight(strings.ReplaceAll(data, "\r\n", "\n"), "\n")
	}
	return text, checkText(text)
}

func (s *session) readInput(limit int) (string, error) {
	data, err := s.readFile("-", limit)
	if len(data) > limit {
		return "", spec.Errorf(spec.TooLarge, "stdin is too long: a message is at most %d bytes, and a request %d", spec.MaxBodyBytes, spec.MaxRequestBytes)
	}
	return strings.TrimPrefix(string(data), byteOrderMark), err
}

func checkText(text string) error {
	if !utf8.ValidString(text) {
		return spec.Errorf(spec.InvalidRequest, "the text is not valid UTF-8; convert it, for example with iconv")
	}
	return spec.CheckBody(text)
}

// readFile returns the bytes of a file, or of stdin for "-", up to one past a limit.
func (s *session) readFile(path string, limit int) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(s.input(), int64(limit)+1))
	}
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(source, int64(limit)+1))
}

// readTextFile returns a file's text, whether it was saved as UTF-8 or UTF-16.
func (s *session) readTextFile(path string, limit int) (string, error) {
	data, err := s.readFile(path, 2*(limit+1))
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err == nil && len(data) > limit {
		err = spec.Errorf(spec.TooLarge, "%s is larger than %d bytes", path, limit)
	}
	return strings.ToValidUTF8(string(data), "?"), err
}

// object returns the JSON object that a flag gives or names a file of, or nil if it was not given.
func (s *session) object(name string, limit int) (jsontext.Value, error) {
	if !s.has(name) {
		return nil, nil
	}
	text := []byte(s.value(name))
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		var err error
		if text, err = s.readFile(s.value(name), spec.MaxRequestBytes); err != nil {
			return nil, fmt.Errorf("--%s takes a JSON object or a file: %w", name, err)
		}
	}
	value := jsontext.Value(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	switch err := value.Compact(jsontext.AllowDuplicateNames(false)); {
	case len(text) > spec.MaxRequestBytes, err == nil && len(value) > limit:
		return nil, spec.Errorf(spec.TooLarge, "--%s is larger than %d bytes", name, limit)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("--%s is not in UTF-8; save it as that", name)
	case err != nil:
		return nil, fmt.Errorf("--%s is not JSON: %w", name, err)
	case value.Kind() != '{':
		return nil, fmt.Errorf("--%s is not a JSON object", name)
	}
	return value, nil
}
