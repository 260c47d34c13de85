package keys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

const (
	kmsTimeout     = 5 * time.Second
	maxAnswerBytes = 64 << 10
)

// ErrKMS marks a failure that may end without any change to the key file.
var ErrKMS = errors.New("the KMS does not unwrap the domain key")

// Transit is a key in the transit engine of Vault or OpenBao.
type Transit struct {
	keyURL, tokenFile string
	mount, name       string
}

var transitKey = regexp.MustCompile(`^(https?://[^?#@\s]+/v1/[^?#\s]+)/keys/([\w.-]+)/?$`)

// NewTransit returns the key at a URL such as https://vault.example.com:8200/v1/transit/keys/parley.
func NewTransit(keyURL, tokenFile string) (*Transit, error) {
	parts := transitKey.FindStringSubmatch(keyURL)
	parsed, err := url.Parse(keyURL)
	if parts == nil || err != nil {
		return nil, errors.New("the KMS key must be a URL such as https://vault.example.com:8200/v1/transit/keys/parley")
	}
	if parsed.Scheme != "https" && !spec.IsLoopback(parsed.Hostname()) {
		return nil, errors.New("the KMS key's URL must start with https://, unless it is on this machine")
	}
	if tokenFile == "" || strings.ContainsAny(tokenFile, "\r\n") {
		return nil, errors.New("the KMS needs the path of a file that holds its token")
	}
	return &Transit{keyURL: keyURL, tokenFile: tokenFile, mount: parts[1], name: parts[2]}, nil
}

type transitData struct {
	Plaintext  []byte `json:"plaintext,omitzero"`
	Ciphertext string `json:"ciphertext,omitzero"`
}

// wrap also unwraps, since the result is about to replace the only copy.
func (t *Transit) wrap(ctx context.Context, secret []byte) ([]byte, error) {
	answer, err := t.call(ctx, "encrypt", transitData{Plaintext: secret})
	if err != nil {
		return nil, fmt.Errorf("the KMS does not wrap the domain key: %w", err)
	}
	back, err := t.unwrap(ctx, []byte(answer.Ciphertext))
	if err == nil && !bytes.Equal(back, secret) {
		err = errors.New("the KMS gave back another key than it was given")
	}
	return []byte(answer.Ciphertext), err
}

func (t *Transit) unwrap(ctx context.Context, wrapped []byte) ([]byte, error) {
	answer, err := t.call(ctx, "decrypt", transitData{Ciphertext: strings.ToValidUTF8(string(wrapped), "")})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKMS, err)
	}
	return answer.Plaintext, nil
}

// A redirect would take the token to another host.
var kmsClient = &http.Client{Timeout: kmsTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// call reads the token each time, since an agent may renew it.
func (t *Transit) call(ctx context.Context, operation string, in transitData) (out transitData, err error) {
	token, err := os.ReadFile(t.tokenFile) //nolint:gosec // The operator names it, in the key file.
	if err != nil {
		return out, fmt.Errorf("its token cannot be read: %s", err.Error()) // Not wrapped: it is not the key file that is missing.
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.mount+"/"+operation+"/"+t.name, bytes.NewReader(spec.MustEncode(in)))
	if err != nil {
		return out, err
	}
	request.Header.Set("X-Vault-Token", strings.Trim(string(token), "\ufeff \t\r\n"))
	request.Header.Set("X-Vault-Request", "true") // A local proxy may insist on it.
	response, err := kmsClient.Do(request)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	var answer struct {
		Data   transitData `json:"data"`
		Errors []string    `json:"errors"`
	}
	err = json.UnmarshalRead(io.LimitReader(response.Body, maxAnswerBytes), &answer)
	if response.StatusCode != http.StatusOK {
		return out, fmt.Errorf("%s answered %s: %.200q", request.URL, response.Status, strings.Join(strings.Fields(strings.Join(answer.Errors, "; ")), " "))
	} else if err != nil { // The error could quote the key.
		return out, fmt.Errorf("%s did not answer as a transit engine does", request.URL)
	}
	return answer.Data, nil
}
