package tools

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"parley/spec"
)

// Proxy is an MCP server, and the key with which this machine vouches for its calls and results.
type Proxy struct {
	Upstream
	Service string             `json:"service"`
	ID      spec.GrantID       `json:"proxy_id"` // empty until its person has approved the key
	Key     ed25519.PrivateKey `json:"key"`
}

// Upstream says how to reach an MCP server: by a command, or at a URL.
type Upstream struct {
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir,omitzero"`
	Path    string   `json:"path,omitzero"` // its owner's PATH

	URL string `json:"url,omitzero"`
	SSE bool   `json:"sse,omitzero"` // the transport that came before streamable HTTP

	// Secrets are a command's environment variables, or a URL's headers.
	Secrets map[string]string `json:"secrets,omitempty"`
}

// String is what a person approves. It has no secret.
func (u Upstream) String() string {
	words := slices.Clone(u.Command)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return u.URL + strings.Join(words, " ")
}

// Check refuses a URL at which a secret, or a call, would not be safe.
func (u Upstream) Check() error {
	if u.URL == "" {
		return nil
	}
	address, err := url.Parse(u.URL)
	switch {
	case err != nil || address.Host == "" || address.User != nil:
		return errors.New("the URL must be like https://host/mcp, with no password")
	case address.Scheme != "https" && (address.Scheme != "http" || !spec.IsLoopback(address.Hostname())):
		return errors.New("the URL must use https unless it is on this machine, or calls would travel in clear")
	}
	return nil
}

// inherited is all that a command gets of this process's environment.
var inherited = []string{"HOME", "LANG", "LOGNAME", "TMPDIR", "USER", "APPDATA", "LOCALAPPDATA", "SYSTEMROOT", "TEMP", "USERPROFILE"}

func (u Upstream) transport(stderr io.Writer) mcp.Transport {
	if u.URL == "" {
		cmd := exec.Command(u.Command[0], u.Command[1:]...) //nolint:noctx // The transport ends it.
		cmd.Dir, cmd.Stderr, cmd.Env, cmd.WaitDelay = u.Dir, stderr, []string{"PATH=" + u.Path}, time.Second
		for _, name := range inherited {
			if value, ok := os.LookupEnv(name); ok {
				cmd.Env = append(cmd.Env, name+"="+value)
			}
		}
		for name, value := range u.Secrets {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return &mcp.CommandTransport{Command: cmd}
	}
	client := &http.Client{Transport: pinned{u}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if u.SSE {
		return &mcp.SSEClientTransport{Endpoint: u.URL, HTTPClient: client}
	}
	return &mcp.StreamableClientTransport{Endpoint: u.URL, HTTPClient: client, DisableStandaloneSSE: true}
}

// pinned adds the secrets to requests, and lets none go elsewhere: an SSE server names its own endpoint.
type pinned struct{ Upstream }

func (p pinned) RoundTrip(request *http.Request) (*http.Response, error) {
	if approved, err := url.Parse(p.URL); err != nil || request.URL.Scheme != approved.Scheme || request.URL.Host != approved.Host {
		return nil, fmt.Errorf("%s is not the server that was approved", request.URL.Host)
	}
	request = request.Clone(request.Context())
	for name, value := range p.Secrets {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// minSecretBytes keeps a setting such as DEBUG=1 from blotting out results.
const minSecretBytes = 8

// redactor hides the secrets, in JSON or in plain text, from a caller to whom a server would echo them.
func (u Upstream) redactor() *strings.Replacer {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Values(u.Secrets), func(a, b string) int { return len(b) - len(a) }) {
		if secret = strings.TrimPrefix(secret, "Bearer "); len(secret) >= minSecretBytes {
			quoted := spec.MustEncode(secret)
			escaped := string(quoted[1 : len(quoted)-1])
			twice := spec.MustEncode(escaped) // A text block often holds JSON.
			pairs = append(pairs, string(twice[1:len(twice)-1]), "[secret]", escaped, "[secret]", secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}
