package peers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

const (
	maxRefusalBytes = 8 << 10
	maxRetryAfter   = time.Minute
)

// Call calls a partner once. The error is this domain's refusal of a peer that is
// not usable, or the partner's signed refusal, or else [spec.Unavailable]: the
// partner may then have acted or not.
func Call[In, Out any](ctx context.Context, s *Service, domain string, op spec.PartnerOperation[In, Out], in *In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	answer, err := s.call(ctx, domain, op.Name, body)
	if err != nil {
		return out, err
	}
	if json.Unmarshal(answer, &out) != nil {
		return *new(Out), spec.Errorf(spec.Unavailable, "%s signed an answer to %s that is malformed", domain, op.Name)
	}
	return out, nil
}

// promptTimeout is less than a device waits for its own server.
const promptTimeout = 20 * time.Second

// CallPromptly is [Call] while a device waits. If the peer hangs, the device is told so, and does not take its own server for lost.
func CallPromptly[In, Out any](ctx context.Context, s *Service, domain string, op spec.PartnerOperation[In, Out], in *In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	return Call(ctx, s, domain, op, in)
}

func (s *Service) call(ctx context.Context, domain, operation string, body []byte) ([]byte, error) {
	l, err := s.load(ctx, domain)
	if err != nil {
		return nil, err
	}
	if err := s.peerOf(&l).Usable(s.ledger.Now()); err != nil {
		return nil, err
	}
	if len(body) > spec.MaxPartnerBytes {
		return nil, spec.Errorf(spec.TooLarge, "the request to %s has %d bytes, and the limit is %d", domain, len(body), spec.MaxPartnerBytes)
	}
	status, answer, err := s.exchange(ctx, &l, operation, body)
	if err != nil {
		return nil, spec.Errorf(spec.Unavailable, "no answer from %s at %s: %s", domain, l.Card.Endpoint, Plain(err.Error()))
	}
	if status != http.StatusOK {
		return nil, signedRefusal(domain, answer)
	}
	return answer, nil
}

// exchange returns only an answer that the peer signed for this very request. A
// bare transport follows no redirect.
func (s *Service) exchange(ctx context.Context, l *link, operation string, body []byte) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, spec.PartnerTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.Card.Endpoint+spec.PartnerPath+operation, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	sent := spec.NewPartnerRequest(s.domain.Name, l.Card.Domain, operation, s.ledger.Now()).Sign(body, s.signersFor(l)...)
	request.Header = sent.Header()
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	head, err := spec.ParsePartnerHead(response.Header, operation, response.StatusCode)
	if err != nil {
		return 0, nil, unsigned(response)
	}
	if !head.Answers(sent) {
		return 0, nil, errors.New("what came back answers another request")
	}
	if err := head.Verify(l.verifying(s.ledger.Now())); err != nil {
		return 0, nil, err
	}
	answer, err = head.ReadBody(response.Body)
	return response.StatusCode, answer, err
}

// unsigned quotes what anyone on the way could have written.
func unsigned(response *http.Response) error {
	var refusal spec.Error
	if json.UnmarshalRead(io.LimitReader(response.Body, maxRefusalBytes), &refusal) != nil || refusal.Code == "" {
		return fmt.Errorf("the status %d came back, unsigned", response.StatusCode)
	}
	return fmt.Errorf("its gateway says, unsigned, %s: %s", refusal.Code, refusal.Message)
}

// signedRefusal keeps no link to an approval, which would lead people to a page of the partner's choosing.
func signedRefusal(domain string, answer []byte) error {
	var refusal spec.Error
	// "Replayed" can be the answer to a copy that the network made, after the partner acted on the original.
	if json.Unmarshal(answer, &refusal) != nil || spec.Codes[refusal.Code].Status == 0 || refusal.Code == spec.Replayed {
		return spec.Errorf(spec.Unavailable, "%s did not take the request: %s", domain, Plain(refusal.Message))
	}
	return &spec.Error{Code: refusal.Code, Message: Plain(refusal.Message), RetryAfterMS: max(0, min(refusal.RetryAfterMS, maxRetryAfter.Milliseconds()))}
}

// Plain makes an outsider's text one short line.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if spec.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf("%.500s", text))
}
