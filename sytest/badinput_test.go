package sytest_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func rawMessage(key, content string) string {
	return `{"type":"message","key":"` + key + `","content":` + content + `}`
}

func rawBody(text string) string { return `{"body":"` + text + `"}` }

func nestedJSON(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var badSubmissions = map[string]struct {
	text  string
	code  spec.Code
	cause string
}{
	"an oversized request":       {rawMessage("k", rawBody(strings.Repeat("x", spec.MaxRequestBytes))), spec.TooLarge, "larger than 1048576"},
	"an oversized text":          {rawMessage("k", rawBody(strings.Repeat("x", spec.MaxBodyBytes+1))), spec.TooLarge, "131072"},
	"an oversized key":           {rawMessage(strings.Repeat("k", spec.MaxKeyBytes+1), rawBody("hi")), spec.InvalidRequest, "key"},
	"nesting past the limit":     {rawMessage("k", `{"body":`+nestedJSON(spec.MaxJSONDepth)+`}`), spec.TooDeep, "16 levels"},
	"nesting by the megabyte":    {rawMessage("k", nestedJSON(400_000)), spec.TooDeep, "16 levels"},
	"truncated JSON":             {`{"type":"message","key":"k","content":{"body":"hi`, spec.MalformedJSON, "malformed JSON"},
	"not JSON":                   {`type=message`, spec.MalformedJSON, "malformed JSON"},
	"a second value":             {rawMessage("k", rawBody("hi")) + `{}`, spec.MalformedJSON, "malformed JSON"},
	"a duplicate key":            {`{"type":"message","type":"room.delete","key":"k"}`, spec.MalformedJSON, "duplicate"},
	"a duplicate key in content": {rawMessage("k", `{"body":"a","\u0062ody":"b"}`), spec.MalformedJSON, "duplicate"},
	"invalid UTF-8":              {rawMessage("k", rawBody("caf\xe9")), spec.MalformedJSON, "UTF-8"},
	"half a surrogate pair":      {rawMessage("k", rawBody(`\ud83d`)), spec.MalformedJSON, "surrogate"},
	"a raw NUL":                  {rawMessage("k", rawBody("a\x00b")), spec.MalformedJSON, "invalid character"},
	"a NUL in the key":           {rawMessage(`a\u0000b`, rawBody("hi")), spec.InvalidRequest, "control"},
	"a NUL in a reference":       {`{"type":"message","key":"k","thread":"\u0000","content":{"body":"hi"}}`, spec.InvalidRequest, "thread"},
	"an unknown field":           {`{"type":"message","key":"k","sender":"bob","content":{"body":"hi"}}`, spec.InvalidRequest, "sender"},
	"an unknown content field":   {rawMessage("k", `{"body":"hi","html":"<b>"}`), spec.InvalidRequest, "html"},
	"a value of the wrong type":  {rawMessage("k", `{"body":7}`), spec.InvalidRequest, "body"},
	"an unknown event type":      {`{"type":"massage","key":"k"}`, spec.UnknownEventType, "massage"},
	"a blank text":               {rawMessage("k", rawBody(` \n`)), spec.InvalidRequest, "empty"},
}

func TestBadInputIsRefusedAndStoresNothing(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		server := rig.MustStart(t, rig.Options{Database: db})
		alice, bob := server.MustClient(t, "alice"), server.MustClient(t, "bob")
		room := rig.MustCreateRoom(t, "target", alice, bob)
		events := "/v1/rooms/" + string(room) + "/events"
		bystander := server.MustWire(t, alice)
		position := rig.MustCall(t, alice, spec.GetStatus, nil).LogPosition

		overHTTP := func(method, target, body string) error {
			return rig.MustDo(t, http.DefaultClient, rig.NewRequest(t, bob, method, server.URL+target, body)).Refusal()
		}
		overSocket := func(frame string) error {
			wire := server.MustWire(t, bob)
			defer wire.Close()
			wire.Write(frame)
			_, err := wire.Result()
			return err
		}
		sendFrame := func(submission string) string {
			return fmt.Sprintf(`{"send":{"id":1,"room_id":%q,"submission":%s}}`, room, submission)
		}
		for name, bad := range badSubmissions {
			rig.MustBeRefused(t, name+" over HTTP", overHTTP(http.MethodPost, events, bad.text), bad.code, bad.cause)
			rig.MustBeRefused(t, name+" on the socket", overSocket(sendFrame(bad.text)), bad.code, bad.cause)
		}
		for target, cause := range map[string]string{
			events + "?limit=1000000": "limit", events + "?limit=ten": "limit", events + "?limt=1": "limt",
			"/v1/search?q=caf%E9": "UTF-8", "/v1/search?q=a%00b": "NUL", "/v1/people/a%00b": "NUL",
		} {
			rig.MustBeRefused(t, target, overHTTP(http.MethodGet, target, ""), spec.InvalidRequest, cause)
		}
		rig.MustBeRefused(t, "no body", overHTTP(http.MethodPost, events, ""), spec.InvalidRequest, "body")
		rig.MustBeRefused(t, "a NUL in a name", overHTTP(http.MethodPost, "/v1/rooms", `{"key":"k","name":"a\u0000b"}`), spec.InvalidRequest, "control")
		rig.MustBeRefused(t, "a NUL in a person", overHTTP(http.MethodPost, "/v1/dms", `{"people":["\u0000"]}`), spec.NotFound, "no such person")
		rig.MustBeRefused(t, "a forged cursor", overHTTP(http.MethodGet, "/v1/sync?since=AAAA", ""), spec.InvalidCursor, "cursor")
		rig.MustBeRefused(t, "an empty frame", overSocket(`{}`), spec.InvalidRequest, "exactly one field")
		rig.MustBeRefused(t, "an unknown frame", overSocket(`{"shout":true}`), spec.InvalidRequest, "shout")

		ungreeted := server.MustDial(t)
		ungreeted.Write(sendFrame(rawMessage("k", rawBody("hi"))))
		_, err := ungreeted.Result()
		rig.MustBeRefused(t, "a send before hello", err, spec.Unauthenticated, "hello")

		endless := rig.NewRequest(t, bob, http.MethodPost, server.URL+events, "")
		endless.Body, endless.GetBody, endless.ContentLength = io.NopCloser(strings.NewReader(strings.Repeat(" ", spec.MaxRequestBytes+100_000))), nil, -1
		rig.MustBeRefused(t, "an oversized request of no stated length", rig.MustDo(t, http.DefaultClient, endless).Refusal(), spec.TooLarge, "larger")

		if now := rig.MustCall(t, alice, spec.GetStatus, nil).LogPosition; now != position {
			t.Errorf("the log grew from %d to %d", position, now)
		}
		longest, withNUL := strings.Repeat("x", spec.MaxBodyBytes), `a\u0000b`
		_, bystanderErr := bystander.Submit(room, sdk.Message("still here"))
		if err := errors.Join(
			bystanderErr, overHTTP(http.MethodPost, events, rawMessage("k", rawBody(longest))), overSocket(sendFrame(rawMessage("k2", rawBody(withNUL)))),
		); err != nil {
			t.Fatal(err)
		}
		mustHoldOnly(t, alice, room, "still here", longest, "a\x00b")
	})
}

func TestStalledConnectionsHoldNobodyUp(t *testing.T) {
	t.Parallel()
	server := rig.MustStart(t, rig.Options{})
	var stalled net.Conn
	for range 100 {
		conn, err := net.Dial("tcp", server.Address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET /v1/server HTTP/1.1\r\nHost: local")
		stalled = conn
	}
	alice := server.MustClient(t, "alice")
	rig.MustSubmit(t, alice, rig.MustCreateRoom(t, "busy", alice), sdk.Message("served"))
	_ = stalled.SetReadDeadline(time.Now().Add(2 * time.Minute))
	if _, err := io.ReadAll(stalled); err != nil {
		t.Errorf("the server did not hang up on a request that never ends: %v", err)
	}
}

func TestAFloodSlowsOnlyItsSender(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		const burst, flood = 20, 200
		server := rig.MustStart(t, rig.Options{Database: db, Config: tinyRate("anonymous", burst) + tinyRate("requests", burst) + tinyRate("sends", burst)})
		alice, bob, carol := server.MustClient(t, "alice"), server.MustClient(t, "bob"), server.MustClient(t, "carol")
		room := rig.MustCreateRoom(t, "flooded", alice, bob, carol)

		accepted := 0
		for i := range flood {
			body := rawMessage(fmt.Sprint(i), rawBody("flood"))
			answer := rig.MustDo(t, http.DefaultClient, rig.NewRequest(t, bob, http.MethodPost, server.URL+"/v1/rooms/"+string(room)+"/events", body))
			if answer.Status == http.StatusOK {
				accepted++
			} else if rig.MustBeRefused(t, "a flood of requests", answer.Refusal(), spec.RateLimited, "too many requests"); answer.Header.Get("Retry-After") == "" {
				t.Fatal("the refusal has no Retry-After")
			}
		}
		if accepted == 0 || accepted > burst {
			t.Errorf("%d requests got through a burst of %d", accepted, burst)
		}

		wire := server.MustWire(t, carol)
		for i := range int64(flood) {
			wire.Send(i, room, sdk.Message("flood"))
		}
		receipts, err := countReceipts(wire)
		if rig.MustBeRefused(t, "a flood of sends", err, spec.RateLimited, "too many sends"); receipts != burst {
			t.Errorf("%d sends got through a burst of %d", receipts, burst)
		}

		var last rig.Response
		for range flood {
			last = rig.MustGet(t, server.URL+"/v1/me")
		}
		rig.MustBeRefused(t, "an anonymous flood", last.Refusal(), spec.RateLimited, "from this address")

		rig.MustCall(t, alice, spec.GetSelf, nil)
		if _, err := server.MustWire(t, alice).Submit(room, sdk.Message("unhindered")); err != nil {
			t.Fatal(err)
		}
		mustHoldOnly(t, alice, room, append(slices.Repeat([]string{"flood"}, accepted+receipts), "unhindered")...)
	})
}

// countReceipts reads until the server closes the socket, and returns why it did.
func countReceipts(wire *rig.Wire) (receipts int, err error) {
	for {
		frame, err := wire.Read()
		if err != nil {
			return receipts, err
		}
		for _, result := range frame.Results {
			if result.Receipt != nil {
				receipts++
			}
		}
	}
}
