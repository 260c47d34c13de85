package inbound

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

const (
	// maxRequestBytes has room for a request's files in base64.
	maxRequestBytes = 12 << 20
	// A request that is larger than this counts against its caller's share of memory.
	smallRequestBytes = 64 << 10
	writeTimeout      = 30 * time.Second
)

// call is one request of an admitted caller, and the writer of its answer.
type call struct {
	http.ResponseWriter
	asker   spec.A2AAsker
	route   *spec.A2ARoute
	address netip.Addr
	pass    pass
	// rpcID is set on the JSON-RPC binding.
	rpcID jsontext.Value
	// The binding keeps the body until it has answered, so a large one holds its bytes for as long.
	body      []byte
	heldBytes int64

	// refused takes the place of an answer that has not begun. The SDK would put it
	// inside a stream, and has no status for a flood.
	refused  atomic.Pointer[refusal]
	begun    bool
	replaced bool
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// front admits a request before its body is read, and checks what both bindings have in common.
func (s *Server) front(rpc bool, binding http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		c := &call{ResponseWriter: w}
		if rpc {
			c.rpcID = jsontext.Value("null")
		}
		perSecond, err := s.authenticate(r, c)
		if err == nil {
			c.pass, err = s.limits.enter(c.asker, c.address, perSecond)
		}
		if err == nil {
			defer c.leave()
			err = s.check(r, c)
		}
		if err != nil {
			refusalOf(err).write(w, c.rpcID)
			return
		}
		binding.ServeHTTP(c, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
	}
}

// authenticate notes who is calling which route, and returns the rate that they may keep up.
func (s *Server) authenticate(r *http.Request, c *call) (perSecond int, err error) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // The server wrote it.
	c.address, c.asker.Route = from.Addr().Unmap().WithZone(""), r.PathValue("route")
	if credential := r.Header.Get("Authorization"); credential != "" {
		scheme, token, _ := strings.Cut(credential, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return 0, errUnauthenticated
		}
		c.asker.Token = spec.A2ATokenHash(strings.TrimSpace(token))
	}
	refused, err := s.routes.Admit(r.Context(), maxRoutesAge, func(list *routes) error {
		c.route, perSecond = list.byID[c.asker.Route], list.RequestsPerSecond
		switch {
		case c.route == nil:
			return errNoSuchAgent
		case c.route.Open && c.asker.Anonymous(), slices.Contains(c.route.Checks, spec.A2ATokenCheck(c.asker.Token)):
			return nil
		}
		return errUnauthenticated
	})
	return perSecond, cmp.Or(err, refused)
}

func (c *call) leave() {
	c.pass.release(c.heldBytes)
	c.pass.leave()
}

// A patch number makes no difference on the wire.
var wireVersion = regexp.MustCompile(`^1\.0(\.\d+)?$`)

// check reads the body, and leaves it for the binding to read again.
func (s *Server) check(r *http.Request, c *call) error {
	body, err := c.read(r)
	if err != nil {
		return err
	}
	c.body, r.Body = body, io.NopCloser(bytes.NewReader(body))
	var rpc struct {
		ID     jsontext.Value `json:"id"`
		Params struct {
			Status string `json:"status"`
		} `json:"params"`
	}
	if c.rpcID != nil {
		_ = json.Unmarshal(body, &rpc) // The binding says what is wrong with it.
		if kind := rpc.ID.Kind(); kind == '"' || kind == '0' {
			c.rpcID = rpc.ID
		}
	}
	query := r.URL.Query()
	version := cmp.Or(r.Header.Get(a2a.SvcParamVersion), query.Get(a2a.SvcParamVersion))
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch status := cmp.Or(rpc.Params.Status, query.Get("status")); {
	case version == "":
		return refuse(a2a.ErrVersionNotSupported, "a request without an A2A-Version header is of version 0.3; this agent speaks only 1.0")
	case !wireVersion.MatchString(version):
		return refuse(a2a.ErrVersionNotSupported, "the request is of version %.20q; this agent speaks only 1.0", version)
	case len(body) > 0 && mediaType != "application/json" && mediaType != "application/a2a+json":
		return &refusal{kind: a2a.ErrUnsupportedContentType, status: http.StatusUnsupportedMediaType, message: "the Content-Type must be application/json or application/a2a+json"}
	case len(body) > 0 && !jsontext.Value(body).IsValid():
		return refuse(a2a.ErrParseError, "the body is not JSON, repeats a key, or is not UTF-8")
	case !utf8.ValidString(r.URL.Path + query.Get("contextId") + query.Get("pageToken")):
		return refuse(a2a.ErrInvalidParams, "the URL is not UTF-8")
	case status != "" && a2a.TaskStateFromString(status).String() != status: // The SDK would list every task.
		return refuse(a2a.ErrInvalidParams, "%.40q is not the state of a task", status)
	}
	return nil
}

func (c *call) read(r *http.Request) ([]byte, error) {
	tooLarge := &refusal{kind: a2a.ErrInvalidRequest, status: http.StatusRequestEntityTooLarge, message: "the request is larger than 12 MiB"}
	if r.ContentLength > maxRequestBytes {
		return nil, tooLarge
	}
	var body bytes.Buffer
	_, err := body.ReadFrom(io.LimitReader(r.Body, smallRequestBytes))
	if err == nil && body.Len() == smallRequestBytes {
		size := r.ContentLength
		if size < 0 {
			size = maxRequestBytes
		}
		if err := c.pass.hold(r.Context(), size); err != nil {
			return nil, err
		}
		c.heldBytes = size
		_, err = body.ReadFrom(io.LimitReader(r.Body, maxRequestBytes+1-smallRequestBytes))
	}
	if err != nil {
		return nil, refuse(a2a.ErrInvalidRequest, "the request's body was cut off")
	} else if body.Len() > maxRequestBytes {
		return nil, tooLarge
	}
	return body.Bytes(), nil
}

// begin reports whether what the SDK writes is the answer.
func (c *call) begin() bool {
	// A caller who stops reading does not keep their place.
	_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
	if refused := c.refused.Load(); refused != nil && !c.begun {
		refused.write(c.ResponseWriter, c.rpcID)
		c.replaced = true
	}
	c.begun = true
	return !c.replaced
}

func (c *call) WriteHeader(status int) {
	if c.begin() {
		c.ResponseWriter.WriteHeader(status)
	}
}

func (c *call) Write(data []byte) (int, error) {
	if c.begin() {
		return c.ResponseWriter.Write(data)
	}
	return len(data), nil
}

func (c *call) Flush() { _ = http.NewResponseController(c.ResponseWriter).Flush() }
