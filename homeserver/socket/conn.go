package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"parley/homeserver/api"
	"parley/internal/identity"
	"parley/mailbox"
	"parley/roomserver"
	"parley/spec"
)

const (
	pingInterval = 30 * time.Second
	silenceLimit = 3 * pingInterval
	writeTimeout = time.Minute
	// closeTimeout is how long a peer has to read why its socket closes.
	closeTimeout = 2 * time.Second
)

type conn struct {
	*Handler
	ws      *websocket.Conn
	request *http.Request

	// The reader owns these.
	caller *identity.Caller
	lane   roomserver.Lane

	subscription *mailbox.Subscription
	expiresMS    atomic.Int64
	writing      atomic.Bool // there is a writer, or none may start
	wake         chan struct{}
	written      chan struct{} // closed when the last writer has ended
	pings        *time.Timer
	pingDue      atomic.Bool
	pending      chan struct{} // holds a slot for each send whose result is not yet written
	stopping     chan struct{}

	outbox struct {
		sync.Mutex
		results []spec.SendResult
		pong    bool
		cause   error // why the socket is closing
	}
}

func newConn(h *Handler, ws *websocket.Conn, request *http.Request) *conn {
	c := &conn{
		Handler: h, ws: ws, request: request, wake: make(chan struct{}, 1), written: make(chan struct{}),
		pending: make(chan struct{}, spec.MaxSendsPending), stopping: make(chan struct{}),
	}
	c.writing.Store(true)
	return c
}

// serve takes over from greet, with its result.
func (c *conn) serve(refusal error) {
	defer c.ws.Close()
	if c.subscription != nil {
		defer c.subscription.Close()
	}
	if refusal != nil {
		c.sayGoodbye(refusal)
		c.discardInput()
		return
	}
	c.pings = time.AfterFunc(c.untilTick(), func() {
		c.pingDue.Store(true)
		c.notify()
	})
	defer c.pings.Stop()
	go c.writeWhileBusy()
	c.stop(c.readLoop(context.Background()))
	c.discardInput()
	<-c.written
}

// errPeerGone closes a socket without a word, since nobody would read it.
var errPeerGone = errors.New("the peer is gone")

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (c *conn) readFrame(maxBytes int) (*spec.ClientFrame, error) {
	_, message, err := c.ws.NextReader()
	if err != nil {
		return nil, errPeerGone
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(message, int64(maxBytes)+1)); err != nil {
		return nil, errPeerGone
	}
	if buffer.Len() > maxBytes {
		return nil, spec.Errorf(spec.TooLarge, "the frame is larger than %d bytes", maxBytes)
	}
	var frame spec.ClientFrame
	return &frame, spec.Decode(buffer.Bytes(), &frame)
}

// discardInput reads until the peer closes. Closing over unread bytes would
// reset the connection, and lose the frame that says why.
func (c *conn) discardInput() {
	for {
		if _, _, err := c.ws.NextReader(); err != nil {
			return
		}
	}
}

// stop starts closing the socket. The first cause is the one that the peer hears.
func (c *conn) stop(cause error) {
	c.outbox.Lock()
	defer c.outbox.Unlock()
	if c.outbox.cause == nil {
		c.outbox.cause = cause
		close(c.stopping)
		c.notify()
	}
}

func (c *conn) sayGoodbye(cause error) {
	c.stop(cause)
	if !errors.Is(cause, errPeerGone) && c.writeFrame(&spec.ServerFrame{Error: api.Refusal(cause)}) == nil {
		_ = c.ws.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
		time.AfterFunc(closeTimeout, func() { _ = c.ws.Close() })
		return
	}
	_ = c.ws.Close()
}
