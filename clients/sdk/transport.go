package sdk

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

const (
	requestTimeout = 30 * time.Second
	approvalPoll   = time.Second
	// maxAnswerBytes is far above a page, and only stops a server that never ends.
	maxAnswerBytes = 16 * spec.MaxPageBytes
)

// ErrUnreachable is in the chain of an error when no answer came. A change that
// was asked for may or may not have been made.
var ErrUnreachable = errors.New("no answer from the server")

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// perform makes a request, for as long as its approval takes.
func (c *Client) perform(ctx context.Context, r *request, use func(answer []byte) error) error {
	var failure error
	attempt := func() error {
		return c.retry(ctx, r.repeatable(), func() (token string, err error) {
			if r.revise != nil {
				if err := r.revise(failure); err != nil {
					return "", err
				}
			}
			token, failure = c.roundTrip(ctx, r, use)
			return token, failure
		})
	}
	err := attempt()
	awaited := approvalURL(err)
	if awaited == "" || c.options.Approve == nil {
		return err
	}
	if err := c.options.Approve(ctx, awaited); err != nil {
		return err
	}
	for {
		if err := attempt(); approvalURL(err) != awaited {
			return err
		}
		if err := Sleep(ctx, approvalPoll); err != nil {
			return err
		}
	}
}

// approvalURL passes over a partner's page, which is for the person to judge.
func approvalURL(err error) string {
	if refusal, ok := errors.AsType[*spec.Error](err); ok && refusal.Code == spec.ApprovalPending && refusal.OwnerDomain == "" {
		return refusal.ApprovalURL
	}
	return ""
}

// roundTrip makes one attempt, and returns the access token that it presented.
func (c *Client) roundTrip(ctx context.Context, r *request, use func(answer []byte) error) (token string, err error) {
	var credentials spec.Credentials
	switch r.Auth {
	case spec.AuthToken:
		credentials, err = c.Credentials(ctx, r.Method, r.Path)
	case spec.AuthProof, spec.AuthWorkload:
		credentials.Proof, err = c.prove(r.Method, r.Path, claims{Nonce: r.nonce})
	}
	if err != nil {
		return "", err
	}
	timeout := requestTimeout
	if r.Path == spec.Sync.Path {
		timeout += spec.MaxSyncWait
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	outgoing, err := http.NewRequestWithContext(ctx, r.Method, c.identity.URL+r.Path, bytes.NewReader(r.body))
	if err != nil {
		return "", err
	}
	outgoing.URL.RawQuery = r.query
	outgoing.Header.Set("User-Agent", c.options.Program)
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if credentials.Proof != "" {
		outgoing.Header.Set("DPoP", credentials.Proof)
	}
	if credentials.AccessToken != "" {
		outgoing.Header.Set("Authorization", "DPoP "+credentials.AccessToken)
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return "", c.unreachable(err)
	}
	defer response.Body.Close()
	return credentials.AccessToken, c.readAnswer(response, use)
}

func (c *Client) readAnswer(response *http.Response, use func(answer []byte) error) error {
	c.observeClock(response)
	return c.readAll(response.Body, func(body []byte) error {
		if response.StatusCode/100 == 2 {
			return use(body)
		}
		var refusal spec.Error
		if json.Unmarshal(body, &refusal) == nil && refusal.Code != "" {
			return &refusal
		}
		switch response.StatusCode { // A proxy's own answers.
		case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusTooManyRequests:
			return c.unreachable(errors.New(response.Status))
		}
		if location := response.Header.Get("Location"); location != "" {
			return fmt.Errorf("%s redirects to %q, and redirects are not followed", c.identity.URL, location)
		}
		return fmt.Errorf("%s answered %s, which is not a Parley server's answer", c.identity.URL, response.Status)
	})
}

// readAll lends use all of source, in a buffer that is shared between connections.
func (c *Client) readAll(source io.Reader, use func([]byte) error) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(source, maxAnswerBytes+1)); err != nil {
		return c.unreachable(err)
	}
	if buffer.Len() > maxAnswerBytes {
		return fmt.Errorf("%s sent more than %d bytes at once", c.identity.URL, maxAnswerBytes)
	}
	return use(buffer.Bytes())
}

func (c *Client) unreachable(cause error) error {
	if wrapper, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapper.Err // The URL can hold what the person searched for.
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok || errors.Is(cause, http.ErrSchemeMismatch) {
		return fmt.Errorf("cannot trust %s: %w", c.identity.URL, cause)
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.identity.URL, cause)
}
