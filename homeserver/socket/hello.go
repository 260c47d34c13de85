package socket

import (
	"context"
	"net/http"
	"time"

	"parley/internal/identity/tokens"
	"parley/spec"
)

const (
	helloTimeout  = 10 * time.Second
	maxHelloBytes = 16 << 10
)

func (c *conn) greet() (err error) {
	_ = c.ws.SetReadDeadline(time.Now().Add(helloTimeout))
	frame, err := c.readFrame(maxHelloBytes)
	if err != nil {
		return err
	}
	hello := frame.Hello
	if hello == nil {
		return spec.Errorf(spec.Unauthenticated, "the first frame must be a hello")
	}
	agreement, err := c.welcome(hello)
	if err != nil {
		return err
	}
	return c.writeFrame(&spec.ServerFrame{Welcome: &agreement})
}

func (c *conn) welcome(hello *spec.Hello) (agreement spec.Agreement, err error) {
	ctx := tokens.SpendLate(context.Background())
	if err := c.identify(ctx, hello.Credentials); err != nil {
		return agreement, err
	}
	if err := c.awaitTurn(ctx); err != nil {
		return agreement, err
	}
	if agreement, err = spec.Negotiate(hello.Offer, c.mailbox.Profile()); err != nil {
		return agreement, err
	}
	c.subscription, err = c.mailbox.Subscribe(ctx, c.caller, hello.Since, hello.Sync, c.notify)
	return agreement, err
}

// identify authenticates a hello, beside only a few others.
func (c *conn) identify(ctx context.Context, credentials spec.Credentials) error {
	waiting, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	if c.hellos.Acquire(waiting, 1) != nil {
		return errBusy
	}
	defer c.hellos.Release(1)
	return c.present(c.request.WithContext(ctx), credentials)
}

// authenticate takes a socket's renewed credentials.
func (c *conn) authenticate(credentials spec.Credentials) error {
	return c.present(c.request, credentials)
}

func (c *conn) present(request *http.Request, credentials spec.Credentials) error {
	caller, expires, err := c.gate.Authenticate(request, credentials)
	if err != nil {
		return err
	}
	if c.caller != nil && caller.Harness.ID != c.caller.Harness.ID {
		return spec.Errorf(spec.Unauthenticated, "a socket cannot change its harness")
	}
	c.caller = caller
	c.expiresMS.Store(expires.UnixMilli())
	return nil
}
