package a2a_test

import (
	"bytes"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// verifyCard has the official JS SDK check the card's signature, by the key with this thumbprint.
func (a *agent) verifyCard(key string) rig.Result { return a.jsClient("verify", key) }

func (a *agent) jsClient(args ...string) rig.Result {
	cmd := exec.CommandContext(a.t.Context(), "node", append([]string{"a2a-client.js", a.CardURL, a.token}, args...)...)
	cmd.Dir = "../node"
	return rig.Run(a.t, cmd)
}

func TestOfficialJavaScriptSDK(t *testing.T) {
	everywhere(t, func(t *testing.T, a *agent) {
		for _, binding := range []string{"HTTP+JSON", "JSONRPC"} {
			result := a.jsClient(binding)
			require.Zero(t, result.Code, result.Stderr)
			require.Equal(t, binding+" passed\n", result.Stdout)
		}
	})
}

func TestCardAdvertisesBothBindingsAndPrefersHTTPJSON(t *testing.T) {
	a := published(t, "--name", "Acme support", "--description", "Knows about orders")
	got := a.with("").read(a.with("").post("GET", spec.A2ACardPath, nil))
	var card a2a.AgentCard
	require.NoError(t, json.Unmarshal([]byte(got.text), &card))
	require.Equal(t, []*a2a.AgentInterface{
		{URL: a.base, ProtocolBinding: "HTTP+JSON", ProtocolVersion: "1.0"}, {URL: a.base + "/rpc", ProtocolBinding: "JSONRPC", ProtocolVersion: "1.0"},
	}, card.SupportedInterfaces)
	require.Equal(t, []string{"Acme support", "Knows about orders"}, []string{card.Name, card.Description})
	require.Contains(t, card.SecurityRequirements[0], a2a.SecuritySchemeName("bearer"))
	require.NotContains(t, got.text, owner)
	require.NotContains(t, got.text, a.name)
}

func TestCardTrustRotationAndCache(t *testing.T) {
	a := published(t)
	require.Zero(t, a.verifyCard(a.CardKey).Code)
	first := a.post("GET", spec.A2ACardPath, nil)
	require.Equal(t, "private, max-age=60", first.Header.Get("Cache-Control"))
	cached := a.saying("If-None-Match", first.Header.Get("ETag"))
	require.Equal(t, http.StatusNotModified, cached.post("GET", spec.A2ACardPath, nil).StatusCode)

	rotated := rig.MustCall(t, a.owner, spec.RotateCardKey, &spec.OfPublished{Agent: a.name})
	require.Equal(t, http.StatusOK, cached.post("GET", spec.A2ACardPath, nil).StatusCode)
	require.Zero(t, a.verifyCard(a.CardKey).Code, "the last key vouches for the next")
	require.Contains(t, a.read(a.post("GET", spec.A2ACardPath, nil)).text, `"kid":"`+rotated.CardKey)
	require.Zero(t, a.verifyCard(rotated.CardKey).Code)
	again := rig.MustCall(t, a.owner, spec.RotateCardKey, &spec.OfPublished{Agent: a.name})
	rig.Eventually(t, "the card to name its third key", func() bool {
		return strings.Contains(a.read(a.post("GET", spec.A2ACardPath, nil)).text, again.CardKey)
	})
	require.Contains(t, a.verifyCard(a.CardKey).Stderr, "No valid signatures")
}

func TestOneCallerCannotUseUpTheHour(t *testing.T) {
	a := published(t, "--per-hour", "4")
	other := a.newCaller("other")
	a.send("say done")
	a.send("say done")
	require.Equal(t, http.StatusTooManyRequests, a.call("SendMessage", say("say done")).status)
	other.await(other.send("say done").ID, completed)
}

func TestVersionMismatchIsNeverDowngraded(t *testing.T) {
	a := published(t)
	for _, c := range a.eachBinding() {
		for _, version := range []string{"", "0.3", "0.3.0", "1.1", "2.0", "1"} {
			for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
				c.refused(c.saying("A2A-Version", version).call(method, say("hello")), "VERSION_NOT_SUPPORTED", http.StatusBadRequest, -32009)
			}
		}
		require.Equal(t, "ok", c.saying("A2A-Version", "1.0.1").call("ListTasks", object{}).String())
	}
	old := a.eachBinding()[1]
	got := old.saying("A2A-Version", "").call("message/send", say("hello"))
	require.Equal(t, "VERSION_NOT_SUPPORTED", got.String())
	require.Contains(t, got.text, `"id":7`)
	require.Equal(t, "METHOD_NOT_FOUND", old.call("message/send", say("hello")).String())
	require.Empty(t, a.requests())
}

func TestBindingAndMediaTypeMismatch(t *testing.T) {
	a := published(t)
	for _, c := range a.eachBinding() {
		for _, mediaType := range []string{"text/plain", "application/grpc", ""} {
			c.refused(c.saying("Content-Type", mediaType).call("SendMessage", say("hello")), "CONTENT_TYPE_NOT_SUPPORTED", http.StatusUnsupportedMediaType, -32005)
		}
		film := say("", "parts", []object{{"raw": "aGk=", "mediaType": "video/mp4"}})
		c.refused(c.call("SendMessage", film), "CONTENT_TYPE_NOT_SUPPORTED", http.StatusBadRequest, -32005)
	}
	rpc := spec.MustEncode(object{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": say("hello")})
	require.Equal(t, "INVALID_PARAMS", a.read(a.post("POST", "/message:send", rpc)).String())
	require.Equal(t, "INVALID_REQUEST", a.read(a.post("POST", spec.A2ARPCPath, spec.MustEncode(say("hello")))).String())
	require.Empty(t, a.requests())
	require.Equal(t, completed, a.saying("Content-Type", "application/a2a+json; charset=utf-8").send("hello").Status.State)
}

func TestRouteAndTenantMismatch(t *testing.T) {
	a := published(t)
	other := a.site.publish(t)
	mine := a.send("hello")
	for _, c := range a.eachBinding() {
		for _, token := range []string{"", "guess", other.token} {
			got := c.with(token).call("GetTask", object{"id": mine.ID})
			require.Equal(t, []any{http.StatusUnauthorized, "Bearer"}, []any{got.status, got.header.Get("WWW-Authenticate")})
		}
		params := say("hello")
		params["tenant"] = other.RouteID
		c.invalid(c.call("SendMessage", params), "no tenant")
	}
	other.notFound(other.call("GetTask", object{"id": mine.ID}))
	a.base += "0"
	require.Equal(t, http.StatusNotFound, a.call("GetTask", object{"id": mine.ID}).status)
	require.Equal(t, http.StatusNotFound, a.post("GET", spec.A2ACardPath, nil).StatusCode)
	require.Len(t, a.requests(), 1)
	require.Empty(t, other.requests())
}

func TestUnspecifiedRoleAndState(t *testing.T) {
	a := published(t)
	for _, c := range a.eachBinding() {
		for _, role := range []any{"ROLE_UNSPECIFIED", "ROLE_AGENT", "user", nil} {
			c.invalid(c.call("SendMessage", say("hello", "role", role)), "ROLE_USER")
		}
		c.invalid(c.call("ListTasks", object{"status": "TASK_STATE_DONE"}), "not the state")
	}
	require.Empty(t, a.requests())
	invented := a.send("invent a state")
	require.Equal(t, failed, invented.Status.State)
	require.Equal(t, "The agent could not answer.", invented.Status.Message.Parts[0].Text)
	require.Equal(t, rejected, a.send("say no").Status.State)
}

func TestBadInputNamesItsCause(t *testing.T) {
	a := published(t)
	long := strings.Repeat("x", spec.MaxBodyBytes)
	for _, c := range a.eachBinding() {
		for cause, params := range map[string]object{
			"message is missing":    {},
			"messageId is missing":  say("hello", "messageId", ""),
			"messageId is longer":   say("hello", "messageId", long[:201]),
			"contextId contains":    say("hello", "contextId", "a\x00b"),
			"1 to 100 parts":        say("", "parts", []any{nil}),
			"the text is empty":     say(" "),
			"the limit is 131072":   say(long + "x"),
			"of 8 MiB together":     say("", "parts", []object{{"raw": bytes.Repeat([]byte("x"), spec.MaxA2AFileBytes+1)}}),
			"file name contains":    say("", "parts", []object{{"raw": "aGk=", "filename": "a\nb"}}),
			"deeper than 100":       say("", "parts", []object{{"data": jsontext.Value(strings.Repeat("[", 101) + strings.Repeat("]", 101))}}),
			"cannot be negative":    configured(say("hello"), object{"historyLength": -1}),
			"fit in an HTTP header": configured(say("hello"), object{"taskPushNotificationConfig": object{"url": "http://127.0.0.1:1", "token": "a\r\nb"}}),
		} {
			c.invalid(c.call("SendMessage", params), cause)
		}
		c.invalid(c.call("ListTasks", object{"pageSize": 101}), "pageSize")
		c.invalid(c.call("ListTasks", object{"pageToken": "guess"}), "pageToken")
		c.notFound(c.call("GetTask", object{"id": "a\x00b"}))
	}
	a.invalid(a.call("GetTask", object{"id": "\xff"}), "not UTF-8")
	for _, body := range []string{`{"message":`, `{"message": {}, "message": {}}`, "{\"message\": \"\xff\"}", strings.Repeat("[", 20_000)} {
		require.Equal(t, "PARSE_ERROR", a.read(a.post("POST", "/message:send", []byte(body))).String())
	}
	require.Empty(t, a.requests())
	require.Equal(t, completed, a.send("say done"+long[8:]).Status.State)
}
