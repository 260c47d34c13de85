package sdk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"parley/spec"
	"parley/spec/tcp"
)

const (
	// silenceLimit is two missed pings of the server, and some.
	silenceLimit = 75 * time.Second
	controlWait  = time.Second
)

var writeBuffers sync.Pool

// connection is one WebSocket of a [Socket].
type connection struct {
	client    *Client
	ws        *websocket.Conn
	token     string         // presented in the hello
	firstPage *spec.SyncPage // read by the handshake, and not handled yet

	progressed bool // it carried an event or an answer
	abandoned  bool // OnSync failed
	stalled    bool // a send failed for now, and all later ones repeat its error
}

// dial returns a connection that the server has welcomed.
func (s *Socket) dial(ctx context.Context, c *Client) (conn *connection, err error) {
	err = c.retry(ctx, true, func() (string, error) {
		token, err := c.accessToken(ctx)
		if err != nil {
			return "", err
		}
		hello := &spec.Hello{Offer: spec.NewOffer(c.options.Program), Sync: s.options.OnSync != nil, Since: s.Cursor()}
		hello.AccessToken = token
		if conn, err = c.open(ctx, hello); spec.CodeOf(err) == spec.InvalidProof {
			_, _ = Call(ctx, c, spec.GetServer, nil) // Only for its Date, which an upgrade lacks.
		}
		return token, err
	})
	return conn, err
}

func (c *Client) open(ctx context.Context, hello *spec.Hello) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	address := "ws" + strings.TrimPrefix(c.identity.URL, "http") + spec.SocketPath
	ws, response, err := c.dialer().DialContext(ctx, address, http.Header{"User-Agent": {c.options.Program}})
	if response != nil {
		defer response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, c.readAnswer(response, func([]byte) error {
			return fmt.Errorf("%s does not pass WebSockets on; check its proxy", c.identity.URL)
		})
	} else if err != nil {
		return nil, c.unreachable(err)
	}
	conn := &connection{client: c, ws: ws, token: hello.AccessToken}
	ws.SetPingHandler(conn.pong)
	defer context.AfterFunc(ctx, conn.goodbye)()
	if err := conn.greet(hello); err != nil {
		ws.Close()
		return nil, err
	}
	return conn, nil
}

// dialer reaches the server in the way that the client's requests do.
func (c *Client) dialer() *websocket.Dialer {
	dialer := &websocket.Dialer{Proxy: http.ProxyFromEnvironment, WriteBufferPool: &writeBuffers}
	if transport, ok := c.http.Transport.(*http.Transport); ok {
		dialer.Proxy, dialer.NetDialContext = transport.Proxy, transport.DialContext
		if strings.HasPrefix(c.identity.URL, "https:") {
			// Clone waits for the transport's own first change to its TLS settings.
			if dialer.TLSClientConfig = transport.Clone().TLSClientConfig; dialer.TLSClientConfig != nil {
				dialer.TLSClientConfig.NextProtos = nil // An upgrade needs HTTP/1.1.
			}
		}
	}
	dialer.NetDialContext = tcp.Dialer(dialer.NetDialContext)
	return dialer
}

// greet signs the hello only now, so that an attempt on a server that is down costs little.
// It also waits for the first page, whose cursor fixes what "now" was.
func (conn *connection) greet(hello *spec.Hello) (err error) {
	if hello.Credentials, err = conn.client.credentialsWith(conn.token, http.MethodGet, spec.SocketPath); err != nil {
		return err
	}
	data, err := encodeBody(&spec.ClientFrame{Hello: hello})
	if err != nil {
		return err
	}
	conn.write(data)
	var frame spec.ServerFrame
	if err := conn.read(&frame); err != nil {
		return err
	}
	if frame.Welcome == nil {
		return errors.New("the server did not answer hello with welcome")
	}
	if err := hello.Offer.Accept(*frame.Welcome); err != nil {
		return err
	}
	for hello.Sync && frame.Sync == nil {
		if err := conn.read(&frame); err != nil {
			return err
		}
	}
	conn.firstPage = frame.Sync
	return nil
}

// read returns an error frame as an error.
func (conn *connection) read(frame *spec.ServerFrame) error {
	*frame = spec.ServerFrame{}
	_ = conn.ws.SetReadDeadline(time.Now().Add(silenceLimit))
	_, message, err := conn.ws.NextReader()
	if err != nil {
		return conn.client.unreachable(err)
	}
	return conn.client.readAll(message, func(data []byte) error {
		if err := decode(data, frame); err != nil {
			return fmt.Errorf("the server sent a malformed frame: %w", err)
		}
		if frame.Error != nil {
			return frame.Error
		}
		return nil
	})
}

// write leaves a failure for the reader to find, after any error frame that
// says why the server closed.
func (conn *connection) write(frame []byte) {
	_ = conn.ws.SetWriteDeadline(time.Now().Add(requestTimeout))
	if conn.ws.WriteMessage(websocket.TextMessage, frame) != nil {
		_ = conn.ws.NetConn().SetReadDeadline(time.Now().Add(controlWait))
	}
}

func (conn *connection) pong(data string) error {
	_ = conn.ws.WriteControl(websocket.PongMessage, []byte(data), time.Now().Add(controlWait))
	return conn.ws.SetReadDeadline(time.Now().Add(silenceLimit))
}

func (conn *connection) goodbye() {
	_ = conn.ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(controlWait))
	conn.ws.Close()
}
