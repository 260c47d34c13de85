package socket

import (
	"context"
	"time"

	"parley/homeserver/api"
	"parley/spec"
)

// readLoop returns why the socket must close.
func (c *conn) readLoop(ctx context.Context) error {
	alive := func(string) error { return c.ws.SetReadDeadline(time.Now().Add(silenceLimit)) }
	c.ws.SetPongHandler(alive)
	_ = alive("")
	for {
		frame, err := c.readFrame(spec.MaxRequestBytes)
		if err == nil {
			err = c.handle(ctx, frame)
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) handle(ctx context.Context, frame *spec.ClientFrame) (err error) {
	set := 0
	for _, given := range []bool{frame.Renew != nil, frame.Send != nil, frame.Ack != nil, frame.Typing != nil, frame.Present, frame.Ping} {
		if given {
			set++
		}
	}
	if set != 1 || frame.Hello != nil {
		return spec.Errorf(spec.InvalidRequest, "a frame has exactly one field, and only the first is a hello")
	}
	select {
	case <-c.stopping:
		return errPeerGone
	default:
	}
	switch {
	case frame.Send != nil:
		return c.send(ctx, frame.Send)
	case frame.Renew != nil:
		return c.authenticate(*frame.Renew)
	case frame.Ack != nil: // A busy reader acks as often as a busy writer sends.
		if err = c.gate.Send(c.caller.Harness.ID); err == nil {
			_, err = c.mailbox.Acknowledge(ctx, c.caller, &spec.WithBody[spec.DeviceCursor]{Body: *frame.Ack})
		}
		return err
	}
	switch err = c.gate.Request(c.caller.Harness.ID); {
	case err != nil:
	case frame.Typing != nil:
		c.subscription.Typing(*frame.Typing)
	case frame.Present:
		_, err = c.mailbox.RenewPresence(ctx, c.caller, nil)
	case frame.Ping:
		c.outbox.Lock()
		c.outbox.pong = true
		c.outbox.Unlock()
		c.notify()
	}
	return err
}

func (c *conn) send(ctx context.Context, send *spec.Send) error {
	select {
	case c.pending <- struct{}{}:
	case <-c.stopping:
		return errPeerGone
	}
	c.pace.noteSend(time.Now())
	id := send.ID
	answer := func(receipt *spec.Receipt, err error) { c.answer(id, receipt, err) }
	var err error
	if !send.Submission.Type.Stops() || !c.gate.Reserved(c.caller.Harness.ID) {
		err = c.gate.Send(c.caller.Harness.ID)
	}
	if err == nil {
		err = c.rooms.Queue(ctx, c.caller, send.Room, send.Submission, &c.lane, answer)
	}
	if err != nil {
		answer(nil, err)
	}
	return nil
}

// answer runs on the sequencer's goroutine, so it leaves the encoding to the writer.
func (c *conn) answer(id int64, receipt *spec.Receipt, err error) {
	result := spec.SendResult{ID: id, Receipt: receipt}
	if err != nil {
		result.Error = api.Refusal(err)
	}
	c.outbox.Lock()
	c.outbox.results = append(c.outbox.results, result)
	c.outbox.Unlock()
	if err != nil && result.Error.Code.Temporary() {
		c.stop(result.Error)
	}
	c.notify()
}
