package sdk

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

// repeatablePosts have the same effect however often they arrive.
var repeatablePosts = []string{
	spec.Submit.ID, spec.CreateRoom.ID, spec.CreateMeeting.ID, spec.OpenDM.ID, spec.EnterLobby.ID,
	spec.PlaceHold.ID, spec.Handshake.ID, spec.StartEnrolment.ID, spec.RefreshTokens.ID, spec.ReserveUpload.ID, spec.StartDownload.ID,
	spec.ProposeRelationship.ID, spec.RequestElevation.ID,
}

// Call calls an endpoint. In can be nil if all its fields are zero.
func Call[In, Out any](ctx context.Context, c *Client, endpoint spec.Endpoint[In, Out], in *In) (out Out, err error) {
	if in == nil {
		in = new(In)
	}
	if sent, ok := any(in).(*spec.ToRoom[spec.Submission]); ok {
		if receipt, ok := any(&out).(*spec.Receipt); ok {
			*receipt, err = c.submit(ctx, sent)
			return out, err
		}
	}
	if asked, ok := any(in).(*spec.WithBody[spec.NewMeeting]); ok && hasSecretAgenda(&asked.Body) {
		if room, ok := any(&out).(*spec.Room); ok {
			*room, err = c.createThenWriteAgenda(ctx, asked.Body)
			return out, err
		}
	}
	r, err := newRequest(spec.Route(endpoint), in)
	if err != nil {
		return out, err
	}
	if out, err = decodeAnswer[Out](ctx, c, r); err == nil {
		err = c.openAnswer(ctx, in, &out)
	}
	return out, err
}

// Do makes an authenticated request that is given as text, and returns the body
// of the answer. Target is a path with any query. A POST is not repeated once it
// may have arrived, a submission is not signed, and a receipt is not verified.
func (c *Client) Do(ctx context.Context, method, target string, body []byte) (answer []byte, err error) {
	if !strings.HasPrefix(target, "/") {
		return nil, fmt.Errorf("the path %q does not start with /", target)
	}
	r := &request{Route: spec.Route{Method: method, Auth: spec.AuthToken}, body: body}
	r.Path, r.query, _ = strings.Cut(target, "?")
	err = c.perform(ctx, r, func(data []byte) error {
		answer = slices.Clone(data)
		return nil
	})
	return answer, err
}

func decodeAnswer[Out any](ctx context.Context, c *Client, r *request) (out Out, err error) {
	err = c.perform(ctx, r, func(data []byte) error {
		if err := decode(data, &out); err != nil {
			return fmt.Errorf("%s did not answer as a Parley server does: %w", c.identity.URL, err)
		}
		return nil
	})
	return out, err
}

// typicalEventBytes lets a page's list be made once, at about its size.
const typicalEventBytes = 512

// decode takes the quick way with the answers that carry a room's traffic.
func decode(data []byte, into any) error {
	switch answer := into.(type) {
	case *spec.ServerFrame:
		if bytes.HasPrefix(data, []byte(`{"sync":{`)) {
			answer.Sync = &spec.SyncPage{Events: make([]spec.Event, 0, min(len(data)/typicalEventBytes, spec.MaxPageEvents))}
		}
	case *spec.EventPage:
		answer.Events = make([]spec.Event, 0, min(len(data)/typicalEventBytes, spec.MaxPageEvents))
	case *spec.SyncPage, *spec.Receipt:
	default:
		return json.Unmarshal(data, into)
	}
	return spec.DecodeServed(data, into)
}

// request is a route whose path is filled in.
type request struct {
	spec.Route
	query string
	body  []byte
	nonce string // for its proof
	// revise, if set, may replace the body before each attempt.
	revise func(lastFailure error) error
}

func (r *request) repeatable() bool {
	return r.Method != http.MethodPost && r.Method != http.MethodPatch || slices.Contains(repeatablePosts, r.ID)
}

func newRequest(route spec.Route, in any) (*request, error) {
	r, query := &request{Route: route}, url.Values{}
	err := r.fill(reflect.ValueOf(in).Elem(), query)
	r.query = query.Encode()
	return r, err
}

func (r *request) fill(in reflect.Value, query url.Values) (err error) {
	for field, value := range in.Fields() {
		inPath, inQuery := field.Tag.Get("path"), field.Tag.Get("query")
		switch {
		case field.Anonymous:
			err = r.fill(value, query)
		case field.Name == "Body":
			r.body, err = encodeBody(value.Addr().Interface())
		case inPath != "":
			text := parameterText(value)
			if text == "" || text == "." || text == ".." { // Each would name another route.
				return spec.Errorf(spec.InvalidRequest, "%q is not a valid %s", text, inPath)
			}
			r.Path = strings.Replace(r.Path, "{"+inPath+"}", url.PathEscape(text), 1)
		case inQuery != "" && !value.IsZero():
			query.Set(inQuery, parameterText(value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parameterText(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case []string:
		return strings.Join(v, ",")
	default:
		return fmt.Sprint(v)
	}
}

func encodeBody(body any) ([]byte, error) {
	if submission, ok := body.(*spec.Submission); ok {
		return appendSubmission(nil, *submission)
	}
	data, err := json.Marshal(body)
	if err != nil {
		return nil, spec.Errorf(spec.InvalidRequest, "the request cannot be sent: %v", err)
	}
	return data, nil
}
