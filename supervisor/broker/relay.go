package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"parley/spec"
)

const (
	maxResponseBytes = 32 << 20
	// streamStartTimeout bounds the wait for a stream's status line, which comes before the model has thought.
	streamStartTimeout = time.Minute
)

var client = &http.Client{
	// A redirect would carry the key to wherever it pointed.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second, ForceAttemptHTTP2: true,
		// A request on a connection that died while the machine slept would be charged in full.
		DisableKeepAlives: true,
	},
}

// ModelError is a failure of the provider's. Its text never holds the key.
type ModelError struct {
	Text string
	// rejected says that the provider is up and found fault with this one request.
	rejected bool
}

func (e *ModelError) Error() string { return e.Text }

// exchange is one request to the provider.
type exchange struct {
	*Broker
	worker    http.ResponseWriter
	reserved  tokens
	cost      tokens // the reservation, until something better is known
	streaming bool   // the worker has had its status line
	clamped   bool   // the budget allows less output than was asked for
}

func (b *Broker) relay(ctx context.Context, w http.ResponseWriter, payer *account, body []byte) {
	e := &exchange{Broker: b, worker: w}
	err := e.run(ctx, payer, body)
	if err == nil || ctx.Err() != nil {
		return
	}
	b.setFailure(err)
	status := http.StatusBadRequest
	if failure, ok := errors.AsType[*ModelError](err); ok && !failure.rejected {
		status = http.StatusBadGateway
		if b.onOutage != nil {
			b.onOutage(failure)
		}
	} else if errors.Is(err, ErrBudgetSpent) {
		status = http.StatusPaymentRequired
	}
	if e.streaming {
		fmt.Fprintf(w, "event: error\ndata: %s\n\n", errorBody(err))
	} else {
		refuse(w, status, err)
	}
}

func (b *Broker) setFailure(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure = err
}

func (e *exchange) run(ctx context.Context, payer *account, body []byte) error {
	e.mu.Lock()
	e.requests++
	tooMany := e.requests > MaxRequests
	e.mu.Unlock()
	if tooMany {
		return fmt.Errorf("%w: a turn makes at most %d", ErrBudgetSpent, MaxRequests)
	}
	request, most, err := e.dialect.vet(body, e.provider)
	if err != nil {
		return err
	}
	if e.reserved, err = e.budget.reserve(ctx, payer, most); err != nil {
		return err
	}
	e.setFailure(nil)
	e.clamped = e.reserved != most
	defer func() { e.budget.settle(payer, e.reserved, e.cost) }()
	e.dialect.limitOutput(request, e.reserved.output)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(streamStartTimeout, func() { cancel(fmt.Errorf("it was silent for %v", streamStartTimeout)) })
	if request["stream"] != true {
		silence.Stop()
	}
	response, err := e.send(ctx, spec.MustEncode(request))
	silence.Stop()
	if err != nil {
		return e.modelError("the provider cannot be reached: %v", err)
	}
	defer response.Body.Close()
	limited := io.LimitReader(response.Body, maxResponseBytes)
	switch {
	case response.StatusCode != http.StatusOK:
		e.cost = tokens{}
		return e.refusal(response.StatusCode, limited)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		return e.passStream(limited)
	}
	return e.passWhole(limited)
}

// send uses nothing of the worker's request but its vetted body.
func (e *exchange) send(ctx context.Context, body []byte) (*http.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.provider.URL+e.dialect.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "parley")
	e.dialect.authorize(request.Header, e.provider.Key)
	response, err := client.Do(request)
	if connected.Load() {
		e.cost = e.reserved
	}
	return response, err
}

func (e *exchange) refusal(status int, body io.Reader) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		// Its own words may quote part of the key.
		return e.modelError("the provider refused the key (status %d)", status)
	}
	text, _ := io.ReadAll(io.LimitReader(body, 64<<10))
	said, _ := parseReport(text)
	failure := e.modelError("the provider answered with status %d: %s", status, said.Error.Message)
	failure.rejected = status == http.StatusBadRequest
	return failure
}

func (e *exchange) modelError(format string, args ...any) *ModelError {
	text := fmt.Sprintf(format, args...)
	if e.provider.Key != "" {
		text = strings.ReplaceAll(text, e.provider.Key, "[key]")
	}
	return &ModelError{Text: fmt.Sprintf("%.500s", strings.TrimSuffix(text, ": "))}
}
