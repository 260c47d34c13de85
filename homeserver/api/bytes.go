package api

import (
	"io"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"parley/internal/identity"
	"parley/internal/identity/workloads"
	"parley/spec"
)

const bytesType = "application/octet-stream"

// HandleBytes serves a route that needs an access token, and whose request or answer is a file's bytes.
func (a *API) HandleBytes(route spec.Route, handler func(*Bytes, *http.Request, *identity.Caller) error) {
	a.mux.HandleFunc(a.describeBytes(route), func(w http.ResponseWriter, r *http.Request) {
		answer := &Bytes{w: w}
		caller, err := a.gate.caller(r)
		if err == nil {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(spec.PartTimeout)) // A slow link needs more than other requests get.
			answer.extendDeadline()
			err = handler(answer, r, caller)
		}
		answer.finish(err)
	})
}

// HandlePublicBytes is [API.HandleBytes] for a route whose path holds its own secret.
func (a *API) HandlePublicBytes(route spec.Route, handler func(*Bytes, *http.Request) error) {
	a.mux.HandleFunc(a.describeBytes(route), func(w http.ResponseWriter, r *http.Request) {
		answer, err := &Bytes{w: w}, a.gate.Anonymous(r)
		if err == nil && r.Method == http.MethodHead { // It would use the secret up, and get nothing.
			err = spec.Errorf(spec.InvalidRequest, "use GET")
		} else if err == nil {
			err = handler(answer, r)
		}
		answer.finish(err)
	})
}

// HandleWorkloadBytes is [API.HandleBytes] for the workloads of one role.
func (a *API) HandleWorkloadBytes(role spec.WorkloadRole, route spec.Route, handler func(*Bytes, *http.Request, *workloads.Caller) error) {
	a.MountWorkload(role, a.describeBytes(route), func(w http.ResponseWriter, r *http.Request, caller *workloads.Caller) error {
		answer := &Bytes{w: w}
		answer.finish(handler(answer, r, caller))
		return nil
	})
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// describeBytes adds a route to the OpenAPI document, and returns its pattern.
func (a *API) describeBytes(route spec.Route) string {
	a.described = append(a.described, func(to huma.API) { to.OpenAPI().AddOperation(bytesOperation(to.OpenAPI(), route)) })
	return route.Method + " " + route.Path
}

func bytesOperation(document *huma.OpenAPI, route spec.Route) *huma.Operation {
	operation := describe(document, route)
	for _, match := range pathParameter.FindAllStringSubmatch(route.Path, -1) {
		operation.Parameters = append(operation.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: "string"}})
	}
	content := map[string]*huma.MediaType{bytesType: {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
	if route.Method == http.MethodGet {
		operation.Responses["200"] = &huma.Response{Description: "The bytes", Content: content}
	} else {
		operation.RequestBody = &huma.RequestBody{Required: true, Content: content}
		operation.Responses["200"] = &huma.Response{Description: "Stored", Content: map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: "object"}}}}
	}
	return operation
}

// Bytes is an answer that can still become a refusal until its first byte is written.
type Bytes struct {
	w       http.ResponseWriter
	header  http.Header
	started bool
}

// Open returns where to write a file, whose size is negative if it is not known. No browser will show it or run it.
func (b *Bytes) Open(name string, size int64) io.Writer {
	b.header = http.Header{
		"Content-Type": {bytesType}, "Content-Length": {strconv.FormatInt(size, 10)},
		"Content-Security-Policy": {"sandbox; default-src 'none'"}, "Content-Disposition": {"attachment"},
	}
	if size < 0 {
		b.header.Del("Content-Length")
	}
	if name != "" {
		b.header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return b
}

func (b *Bytes) Write(data []byte) (int, error) {
	if !b.started {
		b.started = true
		maps.Copy(b.w.Header(), b.header)
	}
	b.extendDeadline()
	return b.w.Write(data)
}

func (b *Bytes) extendDeadline() {
	_ = http.NewResponseController(b.w).SetWriteDeadline(time.Now().Add(spec.PartTimeout))
}

func (b *Bytes) finish(err error) {
	switch {
	case err != nil && b.started:
		panic(http.ErrAbortHandler) // The caller sees that it is short, and learns why when it resumes.
	case err != nil:
		WriteError(b.w, err)
	case b.header == nil:
		b.w.Header().Set("Content-Type", "application/json")
		_ = writeJSON(b.w, spec.Empty{})
	default:
		_, _ = b.Write(nil) // An empty file has its headers too.
	}
}
