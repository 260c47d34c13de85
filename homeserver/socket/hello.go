package socket

import (
	"context"
	"time"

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

var errBusy = spec.Errorf(spec.Unavailable, "too many sockets are connecting at once; reconnect shortly")

func (c *conn) welcome(hello *spec.Hello) (agreement spec.Agreement, err error) {
	waiting, cancel := context.WithTimeout(context.Background(), helloTimeout)
	defer cancel()
	if c.hellos.Acquire(waiting, 1) != nil {
		return agreement, errBusy
	}
	defer c.hellos.Release(1)
	if err := c.authenticate(hello.Credentials); err != nil {
		return agreement, err
	}
	if agreement, err = spec.Negotiate(hello.Offer, c.mailbox.Profile()); err != nil {
		return agreement, err
	}
	c.subscription, err = c.mailbox.Subscribe(context.Background(), c.caller, hello.Since, hello.Sync, c.notify)
	return agreement, err
}

func (c *conn) authenticate(credentials spec.Credentials) error {
	caller, expires, err := c.gate.Authenticate(c.request, credentials)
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
