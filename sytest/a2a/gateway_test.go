package a2a_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestTasksSurviveKillsOfGatewayAndCore(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		a := ownSite(t, db, unlimited).publish(t)
		var up atomic.Bool
		hook := listen(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
			if !up.Load() {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		done, asked := a.send("say done"), a.send("ask me")
		a.pause(true)
		waiting := a.mustTask("SendMessage", pushing("say done", object{"url": hook.URL}))

		require.NoError(t, syscall.Kill(a.MustAwaitRole(t, spec.RoleA2AGateway, 1), syscall.SIGKILL))
		rig.MustCreateRoom(t, "work goes on", a.owner)
		second := a.MustAwaitRole(t, spec.RoleA2AGateway, 2)
		require.Equal(t, done, a.await(done.ID, completed))

		a.Kill()
		rig.Eventually(t, "the gateway has ended with its server", func() bool { return !a.listens() })
		a.MustRestart(t)
		require.NotEqual(t, second, a.MustAwaitRole(t, spec.RoleA2AGateway, 3))
		up.Store(true)
		a.pause(false)
		require.Equal(t, done, a.await(done.ID, completed))
		require.Contains(t, a.send("the red one", "taskId", asked.ID).shown(), "Which one?")
		a.await(waiting.ID, completed)
		require.Equal(t, []string{submitted, working, "artifact Done.", completed}, hook.await(t, completed))
	})
}

func (c *caller) listens() bool {
	conn, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", c.request("GET", "", nil).URL.Host)
	return err == nil && conn.Close() == nil
}

func publishBySDK(t *testing.T, admin *sdk.Client) *caller {
	published := rig.MustCall(t, admin, spec.PublishAgent, &spec.ToAgent[spec.Publishing]{Agent: "bot"})
	return &caller{t: t, base: published.CardURL[:len(published.CardURL)-len(spec.A2ACardPath)], token: published.NewToken.Token}
}

func foundWithAgent(t *testing.T, s *rig.Server, transport http.RoundTripper) *sdk.Client {
	key := softkey.New()
	key.HTTP = &http.Client{Transport: transport}
	_, err := key.Redeem(t.Context(), s.FirstRunLink(), spec.NewAccount{Handle: owner, Name: "Ottilie", Email: "ottilie@example.com"})
	require.NoError(t, err)
	admin, err := rig.Enrol(t.Context(), s.URL, key)
	require.NoError(t, err)
	_, err = rig.EnrolAgent(t.Context(), s.URL, key, "bot")
	require.NoError(t, err)
	return admin
}

func TestPublicServerOpensOnlyThePortThatItIsGiven(t *testing.T) {
	t.Parallel()
	const settings = "public_url = 'https://chat.example.test'\n[tls]\ncert_file = 'cert.pem'\nkey_file = 'key.pem'\n"
	certificate, key, trust := rig.MustSelfSign(t, "chat.example.test")
	s := rig.MustStart(t, rig.Options{Serve: true, Config: settings, Files: map[string]string{"cert.pem": certificate, "key.pem": key}})
	transport := s.Transport()
	transport.TLSClientConfig = trust.Clone()
	admin := foundWithAgent(t, s, transport)
	_, err := sdk.Call(t.Context(), admin, spec.PublishAgent, &spec.ToAgent[spec.Publishing]{Agent: "bot"})
	rig.MustBeRefused(t, "publishing with no address", err, spec.Conflict, "give [a2a] a listen address")

	configure := func(section string) {
		require.NoError(t, os.WriteFile(filepath.Join(s.DataDir, "parley.toml"), []byte(settings+"[a2a]\n"+section), 0o600))
	}
	for section, cause := range map[string]string{
		"listen = ':8449'": "set public_url", "public_url = 'https://a.example.test'": "set listen", "listen = ':8449'\npublic_url = 'http://a.example.test'": "https://",
	} {
		configure(section)
		require.Contains(t, rig.Run(t, rig.Command(t.Context(), "check", "--data", s.DataDir)).Stderr, cause)
	}
	address := rig.FreeAddress()
	configure(fmt.Sprintf("listen = %q\npublic_url = 'https://chat.example.test:8449'\ncert_file = 'cert.pem'\nkey_file = 'key.pem'", address))
	s.MustRestart(t)
	c := publishBySDK(t, admin)
	require.Contains(t, c.base, "https://chat.example.test:8449/")
	client := http.Client{Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}}
	response, err := client.Do(c.request("POST", "/message:send", spec.MustEncode(configured(say("hello"), object{"returnImmediately": true}))))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, "task "+submitted, c.read(response).String())
}

func TestGatewayIsOffUntilPublishedOnAPlainServer(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{Serve: true, Config: "reach_private = ['127.0.0.1']"})
	admin := foundWithAgent(t, s, s.Transport())
	require.NotContains(t, s.Log(), "a2a-gateway")

	c := publishBySDK(t, admin)
	require.Equal(t, submitted, c.start("hello").Status.State)
	require.NotEqual(t, s.PID(), s.MustAwaitRole(t, spec.RoleA2AGateway, 1))
	// A network that is open to members' calls is not to a caller's URL.
	c.invalid(c.call("SendMessage", pushing("hello", object{"url": listen(t, "127.0.0.1", nil).URL})), "not an allowed destination")
}

func TestRevokedGatewayLeavesTheCompanyWorking(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress()
	s := rig.MustStart(t, rig.Options{People: []string{owner}, Config: fmt.Sprintf("external_roles = ['a2a-gateway']\n[a2a]\npublic_url = 'http://%s'", address)})
	admin := s.MustClient(t, owner)
	runGateway := func(address string) *sdk.Client {
		gateway, credential := rig.MustWorkload(t, admin, spec.RoleA2AGateway, sdk.Options{})
		path := filepath.Join(t.TempDir(), "credential.json")
		require.NoError(t, os.WriteFile(path, spec.MustEncode(credential), 0o600))
		rig.MustRunRole(t, "gateway", "a2a", "--credential", path, "--listen", address)
		return gateway
	}
	gateway := runGateway(address)
	_, err := rig.EnrolAgent(t.Context(), s.URL, s.MustSoftkey(t, owner), "bot")
	require.NoError(t, err)
	c := publishBySDK(t, admin)
	started := c.start("hello")

	routes := string(spec.MustEncode(rig.MustCall(t, gateway, spec.GetA2ARoutes, &spec.A2ARoutesQuery{})))
	require.Contains(t, routes, c.base)
	require.NotContains(t, routes, owner)
	require.NotContains(t, routes, c.token)
	// What the gateway is told does not let it act for a caller who has not called.
	route := rig.MustCall(t, gateway, spec.GetA2ARoutes, &spec.A2ARoutesQuery{}).Routes[0]
	list := func(token spec.Hash) error {
		_, err := sdk.Call(t.Context(), gateway, spec.ListA2ATasks, &spec.WithBody[spec.A2ATaskQuery]{
			Body: spec.A2ATaskQuery{A2AAsker: spec.A2AAsker{Route: route.ID, Token: token}, Limit: 1},
		})
		return err
	}
	rig.MustBeRefused(t, "a token's check in place of its hash", list(route.Checks[0]), spec.Forbidden, "not published for this caller")
	require.NoError(t, list(spec.A2ATokenHash(c.token)))

	rig.MustCall(t, admin, spec.RevokeWorkload, &spec.ByID{ID: rig.MustCall(t, admin, spec.ListWorkloads, nil).Workloads[0].ID})
	got := c.call("GetTask", object{"id": started.ID})
	require.Equal(t, []any{http.StatusServiceUnavailable, "the agent is unavailable"}, []any{got.status, got.Error.Message})
	rig.MustSubmit(t, admin, rig.MustCreateRoom(t, "work", admin), sdk.Message("still here"))

	replacement := rig.FreeAddress()
	runGateway(replacement)
	c.base = strings.Replace(c.base, address, replacement, 1)
	require.Equal(t, http.StatusOK, c.call("GetTask", object{"id": started.ID}).status)
}

func TestPublishedRoomTakesNoGuestsAndDoesNotMove(t *testing.T) {
	t.Parallel()
	home := rig.MustFederate(t, rig.Options{People: []string{owner}}, rig.Options{People: []string{"guest"}})[0]
	_, err := rig.EnrolAgent(t.Context(), home.URL, home.MustSoftkey(t, owner), "bot")
	require.NoError(t, err)
	home.MustCLI(t, owner, "a2a", "publish", "bot")
	require.Contains(t, home.CLI(t, owner, "room", "invite", "A2A: bot", "guest@b.test").Stderr, "can have no guests")
	client := home.MustClient(t, owner)
	transfer := &spec.ToRoom[spec.NewTransfer]{Room: rig.MustCall(t, client, spec.ListPublished, nil).Agents[0].Grant.Room, Body: spec.NewTransfer{To: "b.test"}}
	_, err = sdk.Call(t.Context(), client, spec.ProposeTransfer, transfer)
	rig.MustBeRefused(t, "a transfer", err, spec.Conflict, "nobody from b.test has joined")
	home.MustCLI(t, owner, "a2a", "revoke", "bot")
	home.MustCLI(t, owner, "room", "invite", "A2A: bot", "guest@b.test")

	// The room is shared now, so the next route gets another.
	home.MustCLI(t, owner, "a2a", "publish", "bot")
	require.Len(t, rig.MustCall(t, home.MustAdmin(t), spec.ListRooms, nil).Rooms, 2)
}
