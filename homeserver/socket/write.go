package socket

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"

	"parley/internal/identity/tokens"
	"parley/spec"
)

// linger is how long a writer waits for more, at least, before it ends.
const linger = 250 * time.Millisecond

// notify has the writer look for work, and starts one if there is none.
func (c *conn) notify() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
	if c.writing.CompareAndSwap(false, true) {
		go c.writeWhileBusy()
	}
}

func (c *conn) writeWhileBusy() {
	ticker := time.NewTicker(linger)
	defer ticker.Stop()
	for busy := false; ; {
		select {
		case <-c.wake:
			busy = true
			if err := c.writeReady(); err != nil {
				c.stop(err)
				c.sayGoodbye(c.finish())
				close(c.written)
				return
			}
		case <-ticker.C:
			if !busy && c.retire() {
				return
			}
			busy = false
		}
	}
}

// retire gives up the writer's place, unless work came meanwhile that no other writer has taken.
func (c *conn) retire() bool {
	c.writing.Store(false)
	return len(c.wake) == 0 || !c.writing.CompareAndSwap(false, true)
}

// writeReady returns an error if the socket must close.
func (c *conn) writeReady() error {
	select {
	case <-c.stopping:
		return errPeerGone // The first cause stands.
	default:
	}
	if c.pingDue.Swap(false) {
		if err := c.keepAlive(); err != nil {
			return err
		}
	}
	if err := c.writeResults(); err != nil {
		return err
	}
	return c.writeEvents(context.Background())
}

func (c *conn) untilExpiry() time.Duration { return time.Until(time.UnixMilli(c.expiresMS.Load())) }
func (c *conn) untilTick() time.Duration   { return min(pingInterval, c.untilExpiry()) }

func (c *conn) keepAlive() error {
	if c.untilExpiry() <= 0 {
		return tokens.ErrExpired
	}
	c.pings.Reset(c.untilTick())
	return c.write(websocket.PingMessage, nil)
}

// finish answers the sends that are still under way. The ledger settles each in bounded time.
func (c *conn) finish() error {
	for {
		if err := c.writeResults(); err != nil {
			return err
		}
		if len(c.pending) == 0 {
			c.outbox.Lock()
			defer c.outbox.Unlock()
			return c.outbox.cause
		}
		<-c.wake
	}
}

func (c *conn) writeResults() error {
	c.outbox.Lock()
	results, pong := c.outbox.results, c.outbox.pong
	c.outbox.results, c.outbox.pong = nil, false
	c.outbox.Unlock()
	for range results {
		<-c.pending
	}
	if len(results) > 0 {
		if err := c.writeFrame(&spec.ServerFrame{Results: results}); err != nil {
			return err
		}
	}
	if pong {
		return c.writeFrame(&spec.ServerFrame{Pong: true})
	}
	return nil
}

func (c *conn) writeEvents(ctx context.Context) error {
	batch, signals, err := c.subscription.Next(ctx)
	if err == nil && !batch.Empty() {
		err = c.writeText(func(buffer *bytes.Buffer) error {
			_, err := buffer.Write(batch.AppendFrame(buffer.AvailableBuffer()))
			return err
		})
	}
	for i := 0; err == nil && i < len(signals); i++ {
		err = c.write(websocket.TextMessage, signals[i])
	}
	return err
}

func (c *conn) writeFrame(frame *spec.ServerFrame) error {
	return c.writeText(func(buffer *bytes.Buffer) error { return json.MarshalWrite(buffer, frame) })
}

func (c *conn) writeText(fill func(*bytes.Buffer) error) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := fill(buffer); err != nil {
		return err
	}
	return c.write(websocket.TextMessage, buffer.Bytes())
}

func (c *conn) write(messageType int, data []byte) error {
	_ = c.ws.SetWriteDeadline(time.Now().Add(writeTimeout))
	if c.ws.WriteMessage(messageType, data) != nil {
		return errPeerGone
	}
	return nil
}
