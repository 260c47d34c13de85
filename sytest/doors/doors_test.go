package doors_test

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

// The actions of the vectors, which every door's service has.
var vectorActions = map[string][]string{
	"mail:read": {"thread"}, "mail:delete": {"thread"}, "mail:send": {"to", "text"},
	"calendar:invite": {"attendee", "title"}, "crm:find": {"email"}, "crm:note": {"contact", "text"},
}

// service is what stands behind a door. It does whatever reaches it.
type service struct {
	effects journal
	result  atomic.Pointer[[]byte]
	// losesAnswer has it act, and then fail to say so.
	losesAnswer atomic.Bool
}

func (s *service) act(action string, resource []byte) []byte {
	canonical, _ := spec.CanonicalResource(resource)
	s.effects.add("%s %s", action, canonical)
	return *s.result.Load()
}

func (s *service) intercept(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	if s.losesAnswer.Load() {
		mockproviders.LoseAnswer(w, r, next)
	}
	next(w, r)
}

// world is a server on which a person can reach the same actions through all four doors.
type world struct {
	*rig.Server
	person   *sdk.Client
	services map[spec.Door]*service
}

var allDoors = []spec.Door{spec.DoorSDK, spec.DoorRun, spec.DoorProxy, spec.DoorBroker}

var shared struct {
	sync.Once
	*world
}

// theWorld starts the world for the first test that needs it. Tests use each service one at a time.
func theWorld(t *testing.T) *world {
	shared.Do(func() {
		mock := mockproviders.Start()
		atExit(mock.Close)
		config, files := mock.Tools(vectorActions)
		s, err := rig.Start(context.Background(), rig.Options{Config: config, Files: files})
		require.NoError(t, err)
		atExit(func() { _ = s.Close() })
		w := &world{Server: s, person: s.MustClient(t, "alice"), services: map[spec.Door]*service{}}
		for _, door := range allDoors {
			w.services[door] = &service{}
		}

		account := mock.Account("alice")
		_, err = account.Connect(t.Context(), w.person, "tools")
		require.NoError(t, err)
		account.OnTool(w.services[spec.DoorBroker].act)
		account.Intercept(w.services[spec.DoorBroker].intercept)

		for _, name := range []string{"mail", "calendar", "crm"} {
			upstream := httptest.NewServer(mcpHandler(name, w.services[spec.DoorProxy]))
			atExit(upstream.Close)
			mustAddProxy(t, s, "alice", "", name, "--url", upstream.URL)
		}
		shared.world = w
	})
	if shared.world == nil {
		t.Fatal("the world did not start")
	}
	return shared.world
}

func mcpHandler(name string, behind *service) http.HandlerFunc {
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	for action := range vectorActions {
		if tool, ours := strings.CutPrefix(action, name+":"); ours {
			server.AddTool(&mcp.Tool{Name: tool, InputSchema: object{"type": "object"}}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return textResult(string(behind.act(action, call.Params.Arguments))), nil
			})
		}
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return func(w http.ResponseWriter, r *http.Request) { behind.intercept(w, r, handler.ServeHTTP) }
}

// A caller makes a call under one lease, and returns the decision that it was told, if it was told one.
type caller func(spec.GuardedCall) spec.GuardRecord

func (w *world) open(t *testing.T, door spec.Door, lease spec.GrantID) caller {
	behind := w.services[door]
	switch door {
	case spec.DoorSDK:
		return func(call spec.GuardedCall) spec.GuardRecord {
			_, record, _ := w.person.Guard(lease).Run(t.Context(), call, func(_ context.Context, resource jsontext.Value) ([]byte, error) {
				if result := behind.act(call.Action, resource); !behind.losesAnswer.Load() {
					return result, nil
				}
				return nil, sdk.ErrOutcomeUnknown
			})
			return record
		}
	case spec.DoorRun:
		return func(call spec.GuardedCall) spec.GuardRecord { return w.run(t, lease, call) }
	case spec.DoorProxy:
		session := mustProxy(t, w.Server, "alice", lease, nil)
		return func(call spec.GuardedCall) spec.GuardRecord {
			params := mcp.CallToolParams{Name: strings.Replace(call.Action, ":", "_", 1), Arguments: stdjson.RawMessage(call.Resource), Meta: mcp.Meta{"parley/key": call.Key}}
			return mustCallTool(t, session, params).GuardRecord
		}
	}
	return func(call spec.GuardedCall) spec.GuardRecord {
		answer, err := w.person.CallProvider(t.Context(), lease, spec.BrokeredCall{Action: call.Action, Resource: call.Resource, Key: call.Key})
		t.Log(call.Action, err)
		return answer.Decision
	}
}

func (w *world) run(t *testing.T, lease spec.GrantID, call spec.GuardedCall) (record spec.GuardRecord) {
	behind, trace := w.services[spec.DoorRun], filepath.Join(t.TempDir(), "effect")
	script := `printf '%s %s' "$PARLEY_ACTION" "$PARLEY_RESOURCE" > "$1"; printf %s "$2"`
	if behind.losesAnswer.Load() {
		script += "; kill -KILL $$"
	}
	printed := w.CLI(t, "alice", "--json", "lease", "run", string(lease), call.Action, "--resource", string(call.Resource), "--key", call.Key,
		"--", "sh", "-c", script, "sh", trace, string(*behind.result.Load())).Stdout
	if effect, err := os.ReadFile(trace); !errors.Is(err, os.ErrNotExist) {
		require.NoError(t, err)
		behind.effects.add("%s", effect)
	}
	if printed != "" {
		require.NoError(t, json.Unmarshal([]byte(printed), &record))
	}
	return record
}
